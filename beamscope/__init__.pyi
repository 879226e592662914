from beamscope import figures as figures
from engine import *  # noqa: F403

__version__: str
