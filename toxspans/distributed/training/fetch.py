"""Downloads CivilAnn and CivilCom, and samples CivilCom's splits with Ray Data."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from toxspans.datasets import downloads
from toxspans.datasets.labelled import parse_target, read_span_rows
from toxspans.datasets.sampling import hash_text, sample_stratified
from toxspans.distributed.output import OutputSettings, lock_output
from toxspans.distributed.runtime import connect_ray
from toxspans.errors import ToxspansError
from toxspans.readers.columns import Column, make_text_column
from toxspans.readers.registry import FORMATS, find_format_suffix, read_records
from toxspans.settings import Settings, flatten_settings, setting
from toxspans.storage.location import Location
from toxspans.storage.parquet import write_parquet
from toxspans.storage.resume import RunState
from toxspans.training.settings import MAX_SEED

_COLUMNS = make_text_column(), Column("label", ("target", "toxicity"))
_BLOCK_ROWS = 50_000


@dataclass(frozen=True, kw_only=True)
class FetchSettings(Settings):
    """The sources of `fetch-data`, and the sizes of its samples."""

    civilann: str = setting(downloads.CIVILANN_URL, "a URL or directory with the tsd_*.csv files")
    civilcom: str = setting(
        downloads.CIVILCOM_URL,
        "a URL with Hugging Face's files, or a file or directory in its layout or Kaggle's",
    )
    train_size: int = setting(100_000, "comments in CivilCom's training sample", low=1)
    dev_size: int = setting(10_000, "comments in CivilCom's dev sample", low=1)
    test_size: int = setting(10_000, "comments in CivilCom's test sample", low=1)
    seed: int = setting(0, "the random seed for the samples", low=0, high=MAX_SEED)
    built_in: bool = setting(False, "also get the data that train-built-in needs")
    mirror: str | None = setting(
        None, "a URL or directory with the --built-in data at NAME/FILE, to replace its hosts"
    )


def fetch_datasets(settings: FetchSettings, output: OutputSettings) -> dict[str, int]:
    """Write the data sets to the `output` directory, and return each file's comment count.

    Raises:
        ToxspansError: A source is unavailable, invalid or too small for the samples, or the
            directory holds samples of other settings.
    """
    if settings.mirror and not settings.built_in:
        raise ToxspansError(f"--mirror {settings.mirror} has no effect without --built-in: add it")
    # In this order, a larger training sample changes neither of the other two.
    sample_sizes = {
        "civilcom/test.parquet": settings.test_size,
        "civilcom/dev.parquet": settings.dev_size,
        "civilcom/train.parquet": settings.train_size,
    }
    with lock_output(output) as (directory, _):
        # Downloads do not depend on the settings, so they are never deleted or overwritten.
        civilann = {
            f"civilann/{name}": read_span_rows(
                downloads.fetch_file(settings.civilann, name, directory / "civilann")
            )
            for name in downloads.CIVILANN_FILES
        }
        civilcom_files = _fetch_civilcom(settings.civilcom, directory / "civilcom" / "whole")
        request = flatten_settings(settings) | {
            "civilann": [(directory / name).compute_fingerprint() for name in civilann],
            "civilcom": [file.compute_fingerprint() for file in civilcom_files],
        }
        del request["built_in"], request["mirror"]  # They do not change the samples.
        run_state = RunState(directory, request, list(sample_sizes), output.overwrite)
        if not (
            run_state.is_resumed and all((directory / name).is_file() for name in sample_sizes)
        ):
            excluded_texts = [row.text for rows in civilann.values() for row in rows]
            with connect_ray(None):
                samples = _draw_samples(civilcom_files, excluded_texts, sample_sizes, settings.seed)
            run_state.begin_run()
            for name, table in samples.items():
                write_parquet(table, directory / name)
        row_counts = {name: len(rows) for name, rows in civilann.items()} | sample_sizes
        if settings.built_in:
            from toxspans.datasets.abuse_sources import fetch_built_in_data  # Imports pandas.

            row_counts |= fetch_built_in_data(directory, settings.mirror)
    return row_counts


def _fetch_civilcom(source: str, directory: Location) -> list[Location]:
    if downloads.is_url(source):
        return [downloads.fetch_file(source, name, directory) for name in downloads.CIVILCOM_FILES]
    root = Location.parse(source)
    if root.is_file():
        files = [root]
    elif not (files := [root / name for name in root.list_files() if find_format_suffix(name)]):
        raise ToxspansError(f"--civilcom {root} is not a file or directory of comments ({FORMATS})")
    for file in files:
        next(read_records(file, _COLUMNS), None)  # Validates the columns before Ray starts.
    return files


def _draw_samples(
    files: Sequence[Location], excluded_texts: Sequence[str], sizes: Mapping[str, int], seed: int
) -> dict[str, pa.Table]:
    import ray.data

    from toxspans.distributed import cluster

    def read_blocks(batch: dict[str, np.ndarray]) -> Iterator[pa.Table]:
        for index in batch["id"]:
            for rows in itertools.batched(
                _read_rows(files[index], seed), _BLOCK_ROWS, strict=False
            ):
                yield pa.Table.from_pylist(rows)

    cluster.silence_ray_data()
    # This fails if no CPU worker can be added, whereas Ray Data would wait indefinitely.
    cluster.run_on_worker("cpu", lambda: None)
    with cluster.unwrap_ray_errors():
        file_indices = ray.data.range(len(files), override_num_blocks=len(files))
        dataset = file_indices.map_batches(read_blocks, batch_size=None).materialize()
        # The driver samples hashes, and then collects only the sampled rows' texts.
        keys = _collect_table(dataset.select_columns(["hash", "target"]))
        hashes, targets = keys["hash"].to_numpy(), keys["target"].to_numpy()
        is_eligible = ~np.isin(hashes, [hash_text(text, seed) for text in excluded_texts])
        hashes, targets = hashes[is_eligible], targets[is_eligible]
        hashes_by_sample = {
            name: hashes[indices]
            for name, indices in sample_stratified(hashes, targets, sizes).items()
        }
        sampled_hashes = np.concatenate(list(hashes_by_sample.values()))
        table = _collect_table(
            dataset.map_batches(
                lambda block: block.filter(np.isin(block["hash"], sampled_hashes)),
                batch_format="pyarrow",
                batch_size=None,
            )
        )
    table = table.sort_by([(name, "ascending") for name in ("hash", "target", "comment_text")])
    sorted_hashes = table["hash"].to_numpy()
    return {
        name: table.take(np.searchsorted(sorted_hashes, sample_hashes)).drop_columns("hash")
        for name, sample_hashes in hashes_by_sample.items()
    }


def _collect_table(dataset: Any) -> pa.Table:
    blocks = list(filter(len, dataset.iter_batches(batch_size=None, batch_format="pyarrow")))
    if not blocks:
        raise ToxspansError("--civilcom holds no comments")
    return pa.concat_tables(blocks)


def _read_rows(file: Location, seed: int) -> Iterator[dict[str, Any]]:
    for index, ((text, label), record_error) in enumerate(read_records(file, _COLUMNS)):
        try:
            if record_error:
                raise ToxspansError(record_error)
            if text and text.strip():  # A few rows of Kaggle's files have no text.
                target = parse_target(label)
                yield {"comment_text": text, "target": target, "hash": hash_text(text, seed)}
        except ToxspansError as error:
            raise ToxspansError(f"{file}, row {index}: {error}") from None
