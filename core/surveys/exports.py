"""A survey as CSV, GeoJSON or the field report. Only the report depends on the language."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from ..diagnosis.tables import format_csv_row, list_result_columns, list_result_values
from ..errors import LeafLensError
from ..messages import SOURCE_LANGUAGE, use_language
from ..system.atomic import check_new_file, write_atomically
from .database import Survey, clean_name, get_survey
from .photos import PhotoFilter, list_photo_ids, read_photos
from .records import SurveyPhoto, get_finding_code
from .visits import list_visits

ExportKind = Literal["photos", "visits", "geojson", "report"]
KINDS_BY_SUFFIX: dict[str, ExportKind] = {
    ".csv": "photos",
    ".geojson": "geojson",
    ".json": "geojson",
    ".html": "report",
    ".htm": "report",
}
PHOTO_COLUMNS = (
    "corrected_label",
    "id",
    "plot",
    "date",
    "affected",
    "severity",
    "note",
    "model_version",
    "final_finding",
)
VISIT_COLUMNS = (
    *("plot", "date", "photo_count", "assessed_count", "finding", "count"),
    *("incidence", "incidence_low", "incidence_high", "needed_count", "severity"),
    *("trend", "audpc", "incidence_audpc"),
)


def export_survey(
    survey: Survey | str,
    out: str | os.PathLike[str],
    *,
    visits: bool = False,
    plot: str | None = None,
    gps: bool = False,
    language: str = SOURCE_LANGUAGE,
) -> None:
    """Write a new file, whose suffix selects its kind: `.csv`, `.geojson` or `.html`.

    visits: a CSV row for each plot, visit and finding, not for each photo.
    gps: add the kept positions to a CSV of photos. language: the report's.
    """
    survey, path = get_survey(survey), Path(out)
    if not (kind := KINDS_BY_SUFFIX.get(path.suffix.lower())) or (visits and kind != "photos"):
        suffixes = ".csv" if visits else ".csv, .geojson or .html"
        raise LeafLensError(f"The name of the file must end in {suffixes}; got '{path.name}'.")
    with use_language(language):
        content = encode_export(survey, "visits" if visits else kind, plot, gps)
    check_new_file(path)
    write_atomically(path, content)


def encode_export(
    survey: Survey, kind: ExportKind, plot: str | None = None, gps: bool = False
) -> bytes:
    """Return a file's content. A CSV has the byte-order mark by which Excel knows UTF-8."""
    encoding = "utf-8-sig" if kind in ("photos", "visits") else "utf-8"
    return "".join(format_export(survey, kind, plot, gps)).encode(encoding, "replace")


def format_export(
    survey: Survey, kind: ExportKind, plot: str | None = None, gps: bool = False
) -> Iterator[str]:
    """Yield the text of an export of one `plot`, or of all, in parts."""
    visits = list_visits(survey)
    if plot is not None:
        key = clean_name(plot).casefold()
        if not (visits := [visit for visit in visits if visit.plot.casefold() == key]):
            raise LeafLensError(f"The survey '{survey.name}' has no plot '{plot}'.")
        plot = visits[0].plot
    photos = read_photos(survey, list_photo_ids(survey, PhotoFilter(plot)))
    if kind == "report":
        from .report import render_field_report  # Jinja is slow to import.

        yield render_field_report(survey, plot)
    elif kind == "geojson":
        features = list(map(_to_feature, photos))
        yield json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)
    elif kind == "visits":
        yield format_csv_row(VISIT_COLUMNS)
        for fields in (visit.to_dict() for visit in visits):
            overall = fields | {"finding": "any", "count": fields["affected_count"]}
            shared = {name: fields[name] for name in VISIT_COLUMNS[:4]}
            for row in (overall, *(shared | finding for finding in fields["findings"])):
                yield format_csv_row(map(row.get, VISIT_COLUMNS))
    else:
        yield format_csv_row([*list_result_columns(gps), *PHOTO_COLUMNS])
        for photo in photos:
            yield format_csv_row([*list_result_values(photo.result, gps), *_list_values(photo)])


def _list_values(photo: SurveyPhoto) -> list[Any]:
    """Return the values of `PHOTO_COLUMNS`."""
    finding = "; ".join(map(get_finding_code, photo.final_findings))
    return [
        photo.correction and photo.correction.name,
        photo.id,
        photo.plot,
        photo.date.isoformat(),
        photo.affected,
        photo.severity,
        photo.note,
        photo.result.model_version,
        finding,
    ]


def _to_feature(photo: SurveyPhoto) -> dict[str, Any]:
    result = photo.result
    point = result.position and {"type": "Point", "coordinates": result.position[::-1]}
    values = dict(zip(PHOTO_COLUMNS, _list_values(photo), strict=True))
    properties = {"file": result.file, "status": result.status, **values}
    return {"type": "Feature", "geometry": point, "properties": properties}
