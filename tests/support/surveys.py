"""Surveys filled without running a model, for the tests and the benchmarks."""

import datetime
from functools import cache

import numpy as np
from PIL import Image

from core.diagnosis.decision import decide
from core.diagnosis.similar import encode_embedding
from core.io.photos import encode_image
from core.surveys.adding import NewPhoto, store_photo
from core.surveys.records import SurveyPhoto
from tests.support.fixtures import create_prediction

BLIGHT, EARLY, HEALTHY = "Tomato___Late_blight", "Tomato___Early_blight", "Tomato___healthy"
FIRST_DATE = datetime.date(2026, 5, 1)
KINDS = {
    "blight": ({BLIGHT: 0.99}, {"affected_log_odds": 20}),
    "healthy": ({HEALTHY: 0.99}, {"affected_log_odds": -20}),
    "affected": ({BLIGHT: 0.5, EARLY: 0.49}, {"affected_log_odds": 20}),
    "cat": ({BLIGHT: 0.99}, {"is_leaf": False}),
}


@cache
def create_jpeg():
    return encode_image(Image.new("RGB", (64, 48), "olive"))


def create_new_photo(kind, file, plot="A", day=0, severity=None, position=None):
    probabilities, values = KINDS[kind]
    record = SurveyPhoto(
        plot=plot,
        date=FIRST_DATE + datetime.timedelta(day),
        result=decide(create_prediction(probabilities, file, position=position, **values)),
        measured_severity=severity,
    )
    embedding = np.random.default_rng(list(file.encode())).normal(size=384)
    content = encode_embedding(embedding / np.linalg.norm(embedding))
    return NewPhoto(record, f"file {file}", f"pixels {file}", content, create_jpeg())


def fill_visit(survey, plot="A", day=0, severity=None, position=None, **counts):
    """Store `counts` photos of each of `KINDS`, and return them. Only sick ones get `severity`."""
    photos = []
    for kind, count in counts.items():
        own = {"healthy": 0.0, "cat": None}.get(kind, severity)
        for index in range(count):
            new = create_new_photo(
                kind, f"{plot} {day} {kind} {index}.jpg", plot, day, own, position
            )
            photos.append(store_photo(survey, new).photo)
    return photos
