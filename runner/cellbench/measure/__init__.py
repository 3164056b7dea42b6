"""From what a guest logged to a run's metrics, once its conservation checks have passed."""
