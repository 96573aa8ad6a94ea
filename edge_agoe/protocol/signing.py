"""Ed25519 signatures over a document's exact bytes, and the token that both keys come from."""

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass, field
from typing import TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import ValidationError

from edge_agoe.errors import Refusal, first_problem
from edge_agoe.protocol.documents import Document

SIGNATURE_HEADER = "Edge-Agoe-Signature"

Kind = TypeVar("Kind", bound=Document)


@dataclass(frozen=True)
class Signed:
    body: bytes
    signature: str  # hexadecimal

    def open(self, kind: type[Kind], public_key: str) -> Kind:
        """Nothing is parsed until the signature holds."""
        noun = kind.__name__.lower()
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
            key.verify(bytes.fromhex(self.signature), self.body)
        except (InvalidSignature, ValueError) as error:
            raise Refusal(
                f"The {noun} has a bad signature: it is damaged, or is from someone else."
            ) from error
        try:
            return kind.model_validate_json(self.body)
        except ValidationError as error:
            raise Refusal(f"The {noun} is not valid. {first_problem(error.errors())}.") from error


class Signer:
    def __init__(self, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.public_key = self._key.public_key().public_bytes_raw().hex()

    def sign(self, document: Document) -> Signed:
        body = document.model_dump_json().encode()
        return Signed(body, self._key.sign(body).hex())


@dataclass(frozen=True)
class Token:
    """It holds the server's public key, so a station can check a reply that came on a stick.

    The station's own key is derived from it, so the server can check a report without the token.
    """

    server_key: str
    secret: bytes = field(repr=False)

    @classmethod
    def new(cls, server_key: str) -> "Token":
        return cls(server_key, secrets.token_bytes(32))

    @classmethod
    def parse(cls, text: str) -> "Token":
        if not (match := re.fullmatch(r"agoe1_([\w-]{86})", text.strip(), re.ASCII)):
            raise Refusal(
                "That is not a whole enrolment token. `edge-agoe server add-station` prints one, "
                "which starts with agoe1_ and has 92 characters."
            )
        raw = base64.urlsafe_b64decode(f"{match[1]}==")
        return cls(raw[:32].hex(), raw[32:])

    @property
    def text(self) -> str:
        raw = bytes.fromhex(self.server_key) + self.secret
        return f"agoe1_{base64.urlsafe_b64encode(raw).decode().rstrip('=')}"

    @property
    def signer(self) -> Signer:
        return Signer(hashlib.sha256(b"edge-agoe station key" + self.secret).digest())
