"""Each stated limit on input, tried on the command line under a cap on memory and time (Linux)."""

import os
import resource
import shutil
import subprocess
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from core.data.layouts import MAX_DATASET_PHOTOS
from core.io.archives import MAX_ARCHIVE_BYTES, MAX_ARCHIVE_PHOTOS
from core.io.decoding import MAX_PHOTO_BYTES
from core.models.config import CONFIG_FILE, MAX_CONFIG_BYTES, MAX_PART_BYTES
from core.system.paths import SHIPPED_MODELS_DIRECTORY
from tests.support.browser import LEAFLENS

from .measuring import format_duration, print_heading, print_row

CAP_BYTES = 3_000_000_000
CAP_SECONDS = 60


def cases(directory: Path) -> Iterator[tuple[str, list[object], str]]:
    """What is tried, the command's arguments, and words that its answer must hold."""

    def sparse(path: Path, size: int) -> Path:
        path.touch()
        os.truncate(path, size)
        return path

    def picture(name: str, mode: str, size: tuple[int, int]) -> Path:
        Image.new(mode, size, "green").save(directory / name, compress_level=1)
        return directory / name

    large = sparse(directory / "large.jpg", MAX_PHOTO_BYTES + 1)
    yield "A photo over 100 MB", ["diagnose", large], "larger than 100 MB"
    vast = picture("vast.png", "1", (15_000, 15_000))
    yield "A photo of 225 megapixels", ["diagnose", vast], "210 megapixels"
    for name, mode in (("phone.jpg", "RGB"), ("scan.png", "RGB"), ("cut-out.png", "RGBA")):
        path = picture(name, mode, (16_320, 12_240))
        title = f"Three of 200 megapixels, {mode} {path.suffix[1:].upper()}, within the limit"
        yield title, ["diagnose", path, path, path], "unsupported"

    train = ["train", "--out", directory / "model"]
    with zipfile.ZipFile(
        packed := directory / "vast.zip", "w", zipfile.ZIP_DEFLATED, True, 1
    ) as file:
        for number in range(MAX_ARCHIVE_BYTES // 10**8 + 1):
            file.writestr(f"a/{number}.jpg", bytes(10**8))
    yield "A zip of over 2 GB unpacked", [*train, packed], "more than 2 GB"
    with zipfile.ZipFile(packed := directory / "many.zip", "w") as file:
        for number in range(MAX_ARCHIVE_PHOTOS + 1):
            file.writestr(f"a/{number}.jpg", b"")
    yield "A zip of over 20,000 photos", [*train, packed], "more than 20,000 photos"
    (many := directory / "many" / "a").mkdir(parents=True)
    for number in range(MAX_DATASET_PHOTOS + 1):
        (many / f"{number}.jpg").touch()
    yield "A folder of over 200,000 photos", [*train, many.parent], "more than 200,000 photos"

    leaf = picture("leaf.png", "RGB", (400, 300))
    model = shutil.copytree(SHIPPED_MODELS_DIRECTORY / "beans", directory / "beans")
    sparse(model / "classifier.safetensors", MAX_PART_BYTES + 1)
    yield "Weights over 100 MB", ["diagnose", leaf, "--model", model], "too large"
    sparse(model / CONFIG_FILE, MAX_CONFIG_BYTES + 1)
    yield "A `model.json` over 5 MB", ["diagnose", leaf, "--model", model], "no usable"
    lime = ["explain", leaf, "--out", directory / "why", "--method", "lime"]
    yield "10,001 LIME samples", [*lime, "--samples", 10_001], "10,000 samples"
    yield "201 superpixels", [*lime, "--segments", 201], "200 segments"


def main() -> None:
    print_heading(
        f"Under a cap of {CAP_BYTES // 10**9} GB and {CAP_SECONDS} s", "Time", "Answer as stated"
    )
    with TemporaryDirectory() as directory:
        for title, arguments, words in cases(Path(directory)):
            start = time.perf_counter()
            done = subprocess.run(
                [*LEAFLENS, *map(str, arguments)],
                capture_output=True,
                text=True,
                timeout=CAP_SECONDS,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES,) * 2),
            )
            answers = done.stdout.splitlines() or done.stderr.splitlines()[-1:] or [""]
            wrong = next((answer for answer in answers if words not in answer), None)
            verdict = "yes" if wrong is None else f"no: {wrong}"
            print_row(title, format_duration(time.perf_counter() - start), verdict)


if __name__ == "__main__":
    main()
