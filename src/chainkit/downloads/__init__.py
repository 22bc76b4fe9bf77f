"""External datasets: pinned versions, checksums, downloads and the local mirror."""

from chainkit.downloads.datasets import fetch_dataset, is_dataset_available

__all__ = ["fetch_dataset", "is_dataset_available"]
