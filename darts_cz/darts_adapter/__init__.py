"""The one place that touches Darts' private names."""
