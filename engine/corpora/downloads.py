"""Downloading a corpus."""

import hashlib
import urllib.request
from http.client import HTTPException
from pathlib import Path

from engine.corpora.reading import CorpusSpec
from engine.files.text_files import replacing
from engine.system.errors import InputError
from engine.system.progress import Progress, quietly

MULTI30K_URL = (
    "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
)
MULTI30K_SHA256 = {
    "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "test_2016_flickr.en.gz": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
    "test_2016_flickr.de.gz": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
}
_MOST_BYTES = 5_000_000


def download_multi30k(folder: Path, progress: Progress = quietly, url: str = MULTI30K_URL) -> dict[str, CorpusSpec]:
    """English-German, by split: train, val and test_2016_flickr. Files that are already right are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    for done, (name, checksum) in enumerate(MULTI30K_SHA256.items()):
        progress("Downloading Multi30k", done, len(MULTI30K_SHA256))
        path = folder / name
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksum:
            continue
        try:
            with urllib.request.urlopen(f"{url}/{name}", timeout=30) as response:
                content = response.read(_MOST_BYTES)
        except (OSError, HTTPException) as cause:
            raise InputError(f"Can't download Multi30k's {name} ({cause}). Check the network.") from cause
        if hashlib.sha256(content).hexdigest() != checksum:
            raise InputError(f"Multi30k's {name} arrived cut off or changed: its checksum is wrong. Try again.")
        with replacing(path, packs=False) as temporary:
            temporary.write_bytes(content)
    splits = dict.fromkeys(name.partition(".")[0] for name in MULTI30K_SHA256)
    return {split: CorpusSpec(files=(folder / f"{split}.en.gz", folder / f"{split}.de.gz")) for split in splits}
