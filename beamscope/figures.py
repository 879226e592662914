"""Every view as a figure, with no display."""

from app.figures import *  # noqa: F403
