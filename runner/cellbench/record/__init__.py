"""Recording a real link with saturatr."""
