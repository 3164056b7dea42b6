"""The files in a run's folder. Engines write them, and reading them needs no guest."""

LOG, SERIES, PCAP, LINK_LOG = "guest.log", "series.parquet", "server.pcap", "mm-link.log"
TRANSFERS = "transfers.parquet"
UNLISTED_READS = "unlisted-reads.txt"  # a run that has it is done again each time
