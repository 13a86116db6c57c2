"""Diagnosis through the API, beside the stock baseline."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from core import diagnose, diagnose_many
from core.features.grey import to_grey
from core.features.hog import Hog
from core.models.leaf_heads import has_token_backbone
from core.models.store import find_model

from .measuring import (
    list_regions,
    print_comparison,
    print_heading,
    sample_photos,
    time_call,
    time_each,
    write_enlarged,
)
from .stock import Stock, decode, hog_picture, to_batch

SETS = (("beans", "beans/test"), ("crops", "plantvillage/test"), ("crops", "plantdoc/test"))


def main() -> None:
    print_heading("A photo, through the API", "LeafLens", "Stock", "Ratio")
    pictures, hog = [decode(path, 320) for path in sample_photos("beans/test", 10)], Hog()
    print_comparison(
        "HOG picture, 320 px",
        time_each(lambda p: hog(to_grey(to_batch([p]))), pictures),
        time_each(hog_picture, pictures),
    )
    for name, directory in SETS:
        stock, find_leaves = Stock(find_model(name)), has_token_backbone(find_model(name))
        for title, size, count in (("500 px", (500, 500), 40), ("12 MP", (4032, 3024), 12)):
            with TemporaryDirectory() as temporary_directory:
                paths = write_enlarged(
                    sample_photos(directory, count), Path(temporary_directory, "photos"), size
                )
                regions = list_regions(paths, name, find_leaves)
                calls = [
                    partial(stock.diagnose, *item) for item in zip(paths, regions, strict=True)
                ]
                baseline = time_each(lambda call: call(), calls)
                view_count = 1 + sum(map(len, regions)) / count
                about = f"`{name}`, {directory.partition('/')[0]}, {title}, {view_count:.1f} views"
                print_comparison(
                    f"{about}, a folder",
                    time_call(list, diagnose_many(paths, model=name, find_leaves=find_leaves))
                    / count,
                    baseline,
                )
                print_comparison(
                    f"{about}, one call each",
                    time_each(partial(diagnose, model=name, find_leaves=find_leaves), paths),
                    baseline,
                )


if __name__ == "__main__":
    main()
