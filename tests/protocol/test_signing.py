import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agoe.errors import Refusal
from edge_agoe.protocol.documents import Report
from edge_agoe.protocol.loopback import is_loopback
from edge_agoe.protocol.signing import Signed, Token

keys = st.binary(min_size=32, max_size=32)


@given(keys, keys)
def test_a_token_survives_being_pasted(server_key, secret):
    token = Token(server_key.hex(), secret)
    assert Token.parse(f" {token.text}\r\n") == token


@given(keys, st.integers(0, 150), st.integers(0, 7))
def test_one_changed_bit_breaks_a_signature(secret, place, bit):
    signer = Token("", secret).signer
    report = Report(station=signer.public_key, number=1)
    signed = signer.sign(report)
    assert signed.open(Report, signer.public_key) == report
    body = bytearray(signed.body)
    body[place] ^= 1 << bit
    with pytest.raises(Refusal, match="bad signature"):
        Signed(bytes(body), signed.signature).open(Report, signer.public_key)


def test_a_stations_key_comes_from_its_token_as_in_the_first_format():
    assert (
        Token.parse("agoe1_" + "A" * 86).signer.public_key
        == "8eef257ddaf1a0fed83253be783ba9f6a735a91015add53fa3aaaafa92869d3c"
    )


def test_loopback_is_judged_by_spelling():
    assert all(map(is_loopback, ["localhost", "127.0.0.1", "127.8.0.1", "::1"]))
    assert not any(
        map(is_loopback, ["", "0.0.0.0", "::", "localhost.invalid", "127.0.0.1.invalid"])
    )
