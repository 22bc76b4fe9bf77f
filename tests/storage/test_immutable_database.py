import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from chainkit.storage.sqlite_cache import open_immutable_database


@pytest.mark.parametrize("name", ["plain", "a b?mode=rw#%41ñ"])
def test_open_immutable_database_reads_a_path_with_two_leading_slashes(tmp_path, name):
    """POSIX accepts `//tmp/x`, which has the shape of a UNC path."""
    with closing(sqlite3.connect(tmp_path / name)) as database:
        database.execute("PRAGMA user_version = 7")
    with closing(open_immutable_database(Path(f"/{tmp_path}", name))) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (7,)
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            database.execute("PRAGMA user_version = 8")
