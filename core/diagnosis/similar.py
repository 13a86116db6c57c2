"""The labelled photos in the data directory that most resemble a leaf, by cosine similarity."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ..data.manifests import format_credit, list_sources, load_manifests
from ..inference.leaf_heads import TOKEN_INPUT_SIZE, extract_token_features
from ..io.decoding import UnreadablePhoto
from ..io.directories import is_photo_file, is_system_file, walk_files
from ..io.photos import read_photo
from ..models.leaf_heads import load_leaf_heads_config
from ..system.paths import create_home_directory, get_data_directory, get_home_directory
from ..system.progress import ProgressCallback, ignore_progress
from ..system.threads import map_ordered
from ..taxonomy.labels import Label, get_class_key, resolve_labels

COMMIT_INTERVAL = 50
MAX_COPY_SIMILARITY = 0.985
"""Of two photos that are more alike, only one is shown."""


@dataclass(frozen=True)
class SimilarPhoto:
    source: Path | bytes
    credit: str
    similarity: float


def list_unindexed_photos() -> list[tuple[Path, str]]:
    """Return each training photo that the index lacks, with its class key. Classes alternate, so
    that an unfinished index already has some of each."""
    root, sources, classes = get_data_directory(), list_sources("crops"), []
    with _connect() as database:
        known = {path for (path,) in database.execute("SELECT path FROM photos")}
    for train in sorted(root.glob("*/train/")):
        name, manifest = train.parent.name, load_manifests().get(train.parent.name)
        if is_system_file(name) or manifest and (name not in sources or sources[name].is_outlier):
            continue
        names = sorted(path.name for path in train.glob("*/") if not is_system_file(path.name))
        for label in resolve_labels(names, manifest.crop if manifest else None):
            paths = (p for p in walk_files(train / label.name) if os.fsencode(p) not in known)
            key = get_class_key(label)
            classes.append([(path, key) for path in paths if is_photo_file(path)])
    return [item for items in zip_longest(*classes) for item in items if item]


def build_index(on_progress: ProgressCallback = ignore_progress) -> int:
    """Add the photos that the index lacks, and return their number. It resumes if stopped."""

    def embed_photo(item: tuple[Path, str]) -> tuple[bytes, str, bytes | None]:
        path, key = item
        try:
            features = extract_token_features(read_photo(path).to_array(TOKEN_INPUT_SIZE))
        except UnreadablePhoto:
            return os.fsencode(path), key, None
        return os.fsencode(path), key, encode_embedding(features.embedding)

    items, rows = list_unindexed_photos(), []
    for count, row in enumerate(map_ordered(embed_photo, items), 1):
        rows.append(row)
        on_progress(f"{count} of {len(items)} photos", count / len(items))
        if len(rows) == COMMIT_INTERVAL or count == len(items):
            store_embeddings(rows)
            rows.clear()
    return len(items)


def store_embeddings(rows: list[tuple[bytes, str, bytes | None]]) -> None:
    """rows: a path, a class key, and the embedding; None for a photo that cannot be read."""
    with _connect() as database:
        database.executemany("INSERT OR REPLACE INTO photos VALUES (?, ?, ?)", rows)


def find_similar_photos(
    label: Label, embedding: np.ndarray | None = None, count: int = 3
) -> list[SimilarPhoto]:
    """Return the indexed photos of `label` nearest to `embedding`, (384,), or for None the most
    typical ones."""
    if not (index_path := _get_index_path()).exists():
        return []
    paths, embeddings = _load_class(index_path, index_path.stat().st_mtime_ns, get_class_key(label))
    photos = []
    for index, similarity in rank_embeddings(embeddings, embedding):
        if (path := Path(os.fsdecode(paths[index]))).is_file():
            name = path.relative_to(get_data_directory()).parts[0]
            photos.append(SimilarPhoto(path, format_credit(name) or name, similarity))
        if len(photos) == count:
            break
    return photos


def rank_embeddings(
    embeddings: np.ndarray, query: np.ndarray | None
) -> Iterator[tuple[int, float]]:
    """Yield row indices with their similarity to `query` (None: to the mean), the nearest first,
    less near copies of earlier rows. embeddings: unit vectors, (N, width)."""
    if not len(embeddings):
        return
    similarities = embeddings @ (embeddings.mean(0) if query is None else query)
    shown: list[int] = []
    for index in np.argsort(-similarities).tolist():
        if not (embeddings[shown] @ embeddings[index] > MAX_COPY_SIMILARITY).any():
            shown.append(index)
            yield index, float(similarities[index])


def encode_embedding(embedding: np.ndarray) -> bytes:
    return embedding.astype("<f4").tobytes()


def decode_embeddings(contents: list[bytes]) -> np.ndarray:
    """Return float32, (len(contents), width)."""
    return np.frombuffer(b"".join(contents), "<f4").reshape(len(contents), -1 if contents else 0)


@lru_cache(maxsize=16)
def _load_class(index_path: Path, modified: int, key: str) -> tuple[list[bytes], np.ndarray]:
    query = "SELECT path, embedding FROM photos WHERE class = ? AND embedding NOT NULL"
    with _connect() as database:
        rows = database.execute(query, [key]).fetchall()
    return [row[0] for row in rows], decode_embeddings([row[1] for row in rows])


def _get_index_path() -> Path:
    key = load_leaf_heads_config().backbone.encode() + os.fsencode(get_data_directory())
    return get_home_directory() / "cache" / f"similar-{hashlib.sha256(key).hexdigest()[:24]}.sqlite"


@contextmanager
def _connect() -> Iterator[sqlite3.Connection]:
    create_home_directory("cache")
    with closing(sqlite3.connect(_get_index_path(), 60)) as database, database:
        database.executescript(
            "CREATE TABLE IF NOT EXISTS photos (path BLOB PRIMARY KEY, class TEXT, embedding BLOB);"
            "CREATE INDEX IF NOT EXISTS by_class ON photos (class)"
        )
        yield database
