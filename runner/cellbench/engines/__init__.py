"""From one Run to what was measured, on either engine."""
