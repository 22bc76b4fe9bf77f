import json

import pytest

from chainkit.errors import ChainkitError
from chainkit.settings import Settings, load_settings, update_settings
from chainkit.storage.paths import get_settings_path


def write_settings_file(data):
    get_settings_path().parent.mkdir(parents=True, exist_ok=True)
    get_settings_path().write_bytes(data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_update_settings_preserves_other_keys(encoding):
    write_settings_file('{"keys": {"annotate.note": "ñ"}, "later": 1}'.encode(encoding))
    update_settings(terms="paper")
    assert load_settings() == Settings(terms="paper", keys={"annotate.note": "ñ"})
    assert json.loads(get_settings_path().read_bytes())["later"] == 1


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b'{\n"terms": "lay",\n}', "line"), (b'{"terms": 1}', "terms"), (b"[]", "object")],
)
def test_update_settings_reports_invalid_file_without_overwriting_it(data, cause):
    write_settings_file(data)
    with pytest.raises(ChainkitError, match=rf"settings\.json.*{cause}"):
        update_settings(theme="chainkit-light")
    assert get_settings_path().read_bytes() == data
