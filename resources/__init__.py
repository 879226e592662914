"""Files that ship with Beamscope."""

from pathlib import Path

FOLDER = Path(__file__).parent
STARTER = FOLDER / "starter"
PRESETS = FOLDER / "presets"
EXAMPLE_STUDY = FOLDER / "studies" / "occupations.tsv"
CATALOGUE = FOLDER / "catalogue.json"
QUALITY = FOLDER / "quality.json"
PROMPTS = FOLDER / "prompts.toml"
OPUS_MT_PAIRS = FOLDER / "opus_mt.txt"
REPORT_TEMPLATE = FOLDER / "report.html"
INSPECTION_PAGE = FOLDER / "inspection.html"
ICON = FOLDER / "icon.svg"
TICK = FOLDER / "tick.svg"
