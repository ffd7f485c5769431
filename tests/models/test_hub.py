import logging

import huggingface_hub
import pytest
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import httpx

from toxspans import ToxspansError
from toxspans.models.hub import download_snapshot

RESPONSE = httpx.Response(401, request=httpx.Request("GET", "https://hub.invalid"))


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (GatedRepoError("401 Client Error.\nGated.", response=RESPONSE), "license.*HF_TOKEN"),
        (RepositoryNotFoundError("401 Client Error.", response=RESPONSE), "did not supply it: 401"),
        (HFValidationError("Invalid name."), "neither a directory nor"),
        (httpx.RemoteProtocolError("peer closed connection"), "peer closed.*run the command again"),
    ],
)
def test_hub_error_becomes_one_line(monkeypatch, error, message):
    def raise_error(*args, **kwargs):
        raise error

    monkeypatch.setattr(huggingface_hub, "snapshot_download", raise_error)
    with pytest.raises(ToxspansError, match=message) as raised:
        download_snapshot("owner/model", None, ["*.json"])
    assert "\n" not in str(raised.value)


def test_download_is_silent_without_a_terminal(monkeypatch, capsys, tmp_path):
    logger = logging.getLogger("huggingface_hub.utils._http")
    previous_level = logger.getEffectiveLevel()

    def download(*args, tqdm_class, **kwargs):
        assert not logger.isEnabledFor(logging.WARNING)
        with tqdm_class(total=1) as progress_bar:
            progress_bar.refresh()
        return str(tmp_path)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert download_snapshot("owner/model", None, ["*.json"]) == tmp_path
    assert capsys.readouterr().err == ""
    assert logger.getEffectiveLevel() == previous_level
