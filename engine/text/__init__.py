"""Spans, scripts, languages and segmentation."""
