"""An algorithm in Python that sets its window, its rate and its interval at random."""

import math
import random


class Algorithm:
    def step(self, seen):
        assert min(seen.rtt_ms, seen.min_rtt_ms, seen.mean_rtt_ms, seen.cwnd) > 0, seen
        assert min(seen.elapsed_ms, seen.time_s) >= 0, seen
        assert max(seen.sent, seen.delivered, seen.lost) < 2**30, seen
        self.interval_ms = random.choice([1, 5, 50])
        settings = {
            "cwnd": random.choice([1, 10, 300]),
            "pacing_mbps": random.choice([0.1, 20, math.inf]),
            "probe_lost": seen.lost,
        }
        return {key: settings[key] for key in settings if key == "cwnd" or random.random() < 0.5}
