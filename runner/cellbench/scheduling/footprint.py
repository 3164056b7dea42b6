"""The disk and the memory that a run takes. bench/footprint.py checks these against real runs."""

import math
from collections.abc import Sequence
from itertools import islice

from cellbench.engines.job import path_job
from cellbench.engines.memory import memory_mb
from cellbench.experiment.plan import Planned
from cellbench.guest.abi import HEARTBEAT_MS, PACKET, SAMPLE
from cellbench.guest.series_files import packed
from cellbench.link.sizes import PACKET_BYTES
from cellbench.link.stage import WaitingStage
from cellbench.measure.packet_statistics import PACKET_SUMS
from cellbench.measure.time_series import CAPACITY_SUMS
from cellbench.model.flow import Arrivals, Datagrams, Flow, Transfers, Video
from cellbench.model.run import RecordingOptions, Run
from cellbench.scheduling.resource_pool import STATISTICS_MB
from cellbench.support.machine import MB

RUN_BYTES = 14_000  # its folder, record and log in blocks of 4 KiB, and its rows in the tables
SERIES_BYTES, SERIES_ROW_BYTES = 18_000, 14
PCAP_PACKET_BYTES = 130  # with the packet's share of ACKs
TRANSFER_ROW_BYTES = 24
HANDSHAKES_BYTES = 4 * PACKET_BYTES  # the small packets of a transfer, counted as full ones
LOG_LINE_BYTES = 9  # beside the digits of its time
GUEST_FILES_BYTES = {"fast": 1_200_000, "mahimahi": 2_100_000}  # init, modules and shells
CHUNKS_TRIED = 8  # of a stage's series, to see how well it packs
# The page and the figures: those of one run, more for each further one, and the most.
REPORT_FILE_BYTES, REPORT_FILE_RUN_BYTES, MOST_REPORT_FILE_BYTES = 2_400_000, 70_000, 8_500_000
# Memory: the runner with its libraries, and what the report then adds to that.
RUNNER_BYTES, REPORT_BYTES, REPORT_FLOW_BYTES = 160_000_000, 240_000_000, 10_000
REPORT_INTERVAL_BYTES = 16  # it holds the times of one series, twice for a moment


def _wanted_bytes(run: Run, flow: Flow) -> float:
    """What a flow sends if the link does not hold it back."""
    time_s = ((flow.stop_ms or run.duration_ms) - flow.start_ms) / 1000
    most_bytes = flow.cap_bps / 8 * time_s if flow.cap_bps else math.inf
    match flow.load:
        case Datagrams(rate_bps):
            return rate_bps / 8 * time_s
        case Video(ladder_bps, _, buffer_ms):
            return min(most_bytes, max(ladder_bps) / 8 * (time_s + buffer_ms / 1000))
        case Arrivals(sizes=sizes):
            return run.expected_arrivals(flow) * (sizes.mean_bytes + HANDSHAKES_BYTES)
        case Transfers(size_bytes, count, pause_ms):
            most_count = 1 + time_s * 1000 / (2 * run.rtt_ms(flow) + pause_ms + 1)
            return min(most_bytes, size_bytes * min(count or math.inf, most_count))
    return most_bytes


def _data_packets(run: Run) -> float:
    """TCP sends at most what the link carries. UDP sends at its rate, whatever becomes of it."""
    tcp_bytes = sum(_wanted_bytes(run, flow) for flow in run.flows if flow.algorithm)
    udp_bytes = sum(_wanted_bytes(run, flow) for flow in run.flows if not flow.algorithm)
    return max(udp_bytes, min(run.capacity_bytes, tcp_bytes + udp_bytes)) / PACKET_BYTES


def _intervals(run: Run, options: RecordingOptions) -> float:
    return run.duration_ms / options.interval_ms if options.interval_ms else 0


def _link_log_bytes(run: Run) -> float:
    """A line for each opportunity, each arrival and each departure or drop."""
    lines = run.capacity_bytes / PACKET_BYTES + 2 * _data_packets(run)
    return lines * (LOG_LINE_BYTES + math.log10(run.duration_ms))


def stored_bytes(run: Run, options: RecordingOptions) -> float:
    size = RUN_BYTES + PCAP_PACKET_BYTES * options.pcap * _data_packets(run)
    size += _link_log_bytes(run) * options.link_log
    size += TRANSFER_ROW_BYTES * sum(map(run.expected_arrivals, run.flows))
    if options.interval_ms:
        size += SERIES_BYTES + len(run.flows) * _intervals(run, options) * SERIES_ROW_BYTES
    return size


def report_file_bytes(runs: Sequence[Planned]) -> float:
    return min(REPORT_FILE_BYTES + REPORT_FILE_RUN_BYTES * (len(runs) - 1), MOST_REPORT_FILE_BYTES)


def growing_temporary_bytes(run: Run, options: RecordingOptions) -> float:
    """The files in TMPDIR that a run writes as it goes. This is quick to work out."""
    # An uplink's log, which is kept only beside data, holds ACKs too.
    records = 1 + run.has_upward_flows + options.link_log + (run.engine == "mahimahi")
    records += sum(isinstance(each, WaitingStage) for each in (*run.down.stages, *run.up.stages))
    size = _data_packets(run) * (records * PACKET.itemsize + PCAP_PACKET_BYTES * options.pcap)
    row_bytes = len(run.flows) * (SAMPLE.itemsize + PACKET_SUMS.itemsize) + CAPACITY_SUMS.itemsize
    size += _intervals(run, options) * row_bytes + run.duration_ms / HEARTBEAT_MS
    return size + _link_log_bytes(run) * (run.engine == "mahimahi")


def _series_bytes(run: Run, options: RecordingOptions) -> float:
    """The files of the stages' series, going by how they begin."""
    size = 0.0
    for is_upward in (False, True):
        stages = run.direction(is_upward).stages
        for stage in path_job(run, is_upward, options, stages, has_bottleneck=True).stages:
            if stage.series:
                tried = list(islice(stage.series(), CHUNKS_TRIED))
                bytes_per_ms = sum(len(packed(each)) for each in tried) / sum(map(len, tried))
                size += bytes_per_ms * run.duration_ms
    return size


def temporary_bytes(run: Run, options: RecordingOptions) -> float:
    """The peak of a run's files in TMPDIR."""
    growing_bytes = growing_temporary_bytes(run, options)
    return GUEST_FILES_BYTES[run.engine] + growing_bytes + _series_bytes(run, options)


def run_memory_bytes(run: Run) -> int:
    """The most that a run adds to the runner's memory. It is measured once its guest is gone."""
    return max(memory_mb(run), STATISTICS_MB) * MB


def report_memory_bytes(runs: Sequence[Planned]) -> float:
    """The most that the report on these runs adds to the runner's memory."""
    flows = sum(len(each.run.flows) for each in runs)
    intervals = max(_intervals(each.run, each.options) for each in runs)
    return REPORT_BYTES + flows * REPORT_FLOW_BYTES + intervals * REPORT_INTERVAL_BYTES
