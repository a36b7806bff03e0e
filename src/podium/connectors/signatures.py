import base64
import hmac
from typing import Annotated, Literal

from pydantic import Field, SecretStr

from podium.contracts.errors import Unauthenticated

Scheme = Literal["hex", "sha256", "base64"]
Secret = Annotated[SecretStr, Field(min_length=1)]


def verify(body: bytes, signature: str | None, secret: SecretStr, scheme: Scheme) -> None:
    """HMAC-SHA256 of the raw body."""
    digest = hmac.digest(secret.get_secret_value().encode(), body, "sha256")
    expected = {"hex": digest.hex(), "sha256": f"sha256={digest.hex()}", "base64": base64.b64encode(digest).decode()}
    given = (signature or "").strip()
    if not hmac.compare_digest(expected[scheme].encode(), (given if scheme == "base64" else given.lower()).encode()):
        raise Unauthenticated("the signature does not match" if signature else "the request is not signed")
