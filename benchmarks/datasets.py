"""The benchmark's files. Each is generated once, from a fixed seed."""

import gzip
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

WORDS = ["north", "south", "east", "west", "centre", "coast", "hills", "plain", "lakes", "isles"]


def _numbers(rows: int, columns: int, seed: int) -> pl.DataFrame:
    """Mildly correlated features of unlike sizes, and a noisy target."""
    random = np.random.default_rng(seed)
    shared = random.normal(size=rows)
    features, target = {}, random.normal(size=rows) * 3
    for index in range(1, columns):
        values = random.normal(size=rows) + 0.5 * shared
        target += values * random.normal()
        features[f"x{index}"] = values * random.uniform(1, 20) + random.uniform(-20, 20)
    return pl.DataFrame({"y": target} | features)


def _with_categories(table: pl.DataFrame, levels: list[list[str]], seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    for index, names in enumerate(levels, 1):
        codes = random.integers(len(names), size=len(table))
        table = table.with_columns(
            pl.Series(f"c{index}", names).gather(codes),
            pl.col("y") + pl.Series(random.normal(size=len(names))[codes]),
        )
    return table


def _curve(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(5)
    x = random.uniform(-1, 1, rows)
    return pl.DataFrame({"y": np.sin(3 * x) + random.normal(size=rows), "x": x})


def _with_gaps(table: pl.DataFrame, share: float) -> pl.DataFrame:
    gaps = pl.Series(np.random.default_rng(6).random(len(table)) < share)
    return table.with_columns(pl.when(~gaps).then(pl.col("x7")).alias("x7"))


def _with_firms(table: pl.DataFrame) -> pl.DataFrame:
    firms = np.random.default_rng(8).integers(5000, size=len(table))
    return table.with_columns(firm="F" + pl.Series(firms).cast(pl.String))


def _in_groups(rows: int, groups: int, is_sorted: bool, is_named: bool) -> pl.DataFrame:
    """Each group has an intercept, a first slope and a centre of its own."""
    random = np.random.default_rng(17)
    table = _numbers(rows, 5, 17)
    codes = random.integers(groups, size=rows)
    codes = np.sort(codes) if is_sorted else codes
    shift, slope, centre = (pl.Series(own[codes]) for own in random.normal(size=(3, groups)))
    names = pl.Series(codes + 1)
    return table.with_columns(
        y=pl.col("y") + 5 * shift + slope * pl.col("x1") / 10,
        x2=pl.col("x2") + 10 * centre,
        g="store" + names.cast(pl.String).str.zfill(6) if is_named else names,
    )


def _panel(workers: int, moving: float, is_shuffled: bool = False) -> pl.DataFrame:
    """Ten years of each worker, who changes firm each year with this chance."""
    random, firms = np.random.default_rng(18), workers // 10
    worker, year = np.divmod(np.arange(10 * workers), 10)
    spells = np.cumsum((year == 0) | (random.random(len(year)) < moving))
    firm = random.integers(firms, size=spells[-1] + 1)[spells]
    effects = random.normal(size=workers)[worker] + random.normal(size=firms)[firm] + year / 10
    table = _numbers(len(year), 4, 18).with_columns(
        pl.col("y", "x1") + pl.Series(effects), worker=worker + 1, firm=firm + 1, year=year + 2010
    )
    return table[random.permutation(len(table))] if is_shuffled else table


def _heavy_tailed(rows: int) -> pl.DataFrame:
    noise = pl.Series(3 * np.random.default_rng(19).standard_t(2, rows))
    return _numbers(rows, 10, 19).with_columns(pl.col("y") + noise)


class Files:
    """`files["tall.csv"]` is the path of that file, which is made if it is not there."""

    def __init__(self, folder: Path, scale: float) -> None:
        self.folder = folder / f"scale-{scale:g}"
        self.scale = scale
        self.folder.mkdir(parents=True, exist_ok=True)

    def __getitem__(self, name: str) -> str:
        path = self.folder / name
        if not path.exists():
            unfinished = path.with_name(f"unfinished-{name}")
            self._makers()[name](unfinished)
            unfinished.rename(path)
        return str(path)

    def _makers(self) -> dict[str, Callable[[Path], object]]:
        def rows(count: int) -> int:
            return int(count * self.scale)

        def csv(table: Callable[[], pl.DataFrame], **options: object) -> Callable[[Path], None]:
            return lambda path: table().write_csv(path, float_precision=5, **options)

        def tall() -> pl.DataFrame:
            return _numbers(rows(3_000_000), 20, 1)

        few_levels = [["no", "yes"]] * 3 + [WORDS[:count] for count in (3, 4, 6, 10)]
        many_levels = [[f"shop{number:04}" for number in range(1000)]]
        return {
            "tall.csv": csv(tall),
            "tall-european.csv": csv(tall, separator=";", decimal_comma=True),
            "tall-gaps.csv": csv(lambda: _with_gaps(tall(), 0.01), null_value="?"),
            "tall-rare-gaps.csv": csv(lambda: _with_gaps(tall(), 1e-4), null_value="NA"),
            "tall.parquet": lambda path: pl.read_csv(self["tall.csv"]).write_parquet(path),
            "tall.csv.gz": self._compress,
            "tenfold.csv": self._repeat,
            "million.csv": csv(lambda: _numbers(rows(1_000_000), 20, 2)),
            "clustered.csv": csv(lambda: _with_firms(_numbers(rows(1_000_000), 20, 2))),
            "small-files": self._cut_small,
            "wide.csv": csv(lambda: _numbers(rows(100_000), 500, 3)),
            "tall-narrow.csv": csv(lambda: _numbers(rows(8_000_000), 6, 11)),
            "tall-long-digits.csv": lambda path: _numbers(rows(1_200_000), 24, 12).write_csv(path),
            "wide-200.csv": csv(lambda: _numbers(rows(300_000), 200, 13)),
            "wide-430.csv": csv(lambda: _numbers(rows(120_000), 430, 14)),
            "mixed-few.csv": csv(
                lambda: _with_categories(_numbers(rows(4_000_000), 10, 15), few_levels[3:5], 15)
            ),
            "mixed-many.csv": csv(
                lambda: _with_categories(
                    _numbers(rows(2_000_000), 15, 16), [many_levels[0][:50], WORDS], 16
                )
            ),
            "text.csv": csv(
                lambda: _with_categories(_numbers(rows(8_000_000), 3, 4), few_levels, 4)
            ),
            "levels.csv": csv(
                lambda: _with_categories(_numbers(rows(2_000_000), 4, 7), many_levels, 7)
            ),
            "groups.csv": csv(lambda: _in_groups(rows(5_000_000), rows(50_000), False, False)),
            "groups-sorted.csv": csv(
                lambda: _in_groups(rows(5_000_000), rows(50_000), True, False)
            ),
            "groups-named.csv": csv(lambda: _in_groups(rows(5_000_000), rows(50_000), False, True)),
            "panel.csv": csv(lambda: _panel(rows(500_000), 0.15)),
            "panel-still.csv": csv(lambda: _panel(rows(500_000), 0.02)),
            "panel-shuffled.csv": csv(lambda: _panel(rows(500_000), 0.15, True)),
            "heavy.csv": csv(lambda: _heavy_tailed(rows(2_000_000))),
            "curve.csv": csv(lambda: _curve(rows(1_000_000))),
        }

    def _compress(self, path: Path) -> None:
        with open(self["tall.csv"], "rb") as plain, gzip.open(path, "wb", 6) as packed:
            shutil.copyfileobj(plain, packed)

    def _cut_small(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        table = _with_categories(_numbers(200_000, 8, 9), [WORDS[:3]], 9)
        for number, part in enumerate(table.iter_slices(200)):
            part.write_csv(folder / f"part{number}.csv", float_precision=5)

    def _repeat(self, path: Path) -> None:
        with open(self["million.csv"], "rb") as once, open(path, "wb") as repeated:
            header, rows = once.readline(), once.read()
            repeated.writelines([header, *[rows] * 10])
