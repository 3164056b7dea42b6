"""Writes a result folder's report, unless neither it nor anything that it shows has changed."""

from contextlib import suppress

from cellbench.report.checksums import code_checksum, run_files_checksum
from cellbench.report.presented import Results
from cellbench.report.saved_figures import all_are_recorded
from cellbench.results.report_files import FIGURES, REPORT_FILES
from cellbench.results.store import EXPERIMENT, INDEX, RESULT, Store
from cellbench.support.atomic_writes import write_atomically
from cellbench.support.digest import digest, sha256_of

RECORD = ".report-checksum"


def _input_checksum(store: Store, figures: bool) -> str:
    runs = [store.run_folder(run) for run in store.stored_ids()]
    files = [store.folder / INDEX, store.folder / EXPERIMENT, *(run / RESULT for run in runs)]
    asked = store.folder.resolve().name, str(figures), *(run.name for run in runs)
    return digest(code_checksum(), *asked, *map(sha256_of, files), *map(run_files_checksum, runs))


def _output_checksum(store: Store) -> str:
    files = [*(store.folder / name for name in REPORT_FILES), *store.folder.glob(f"{FIGURES}/*")]
    return digest(*(file.name + sha256_of(file) for file in sorted(files)))


def update_report(results: Results, figures: bool, jobs: int | None) -> None:
    """`results` are those of a whole folder, as just read under its lock."""
    store = Store(results.folder)
    record, of_input = store.folder / RECORD, _input_checksum(store, figures)
    with suppress(FileNotFoundError):
        if record.read_bytes() == digest(of_input, _output_checksum(store)).encode():
            return
    from cellbench.report.write import write_report  # slow to load

    write_report(results, figures=figures, jobs=jobs)
    if all_are_recorded(store.folder / FIGURES):
        write_atomically(record, digest(of_input, _output_checksum(store)))
