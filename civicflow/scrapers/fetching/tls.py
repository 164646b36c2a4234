"""The TLS settings of a crawl. Certificates and host names are verified under all of them."""

import os
import ssl
import sys
from collections.abc import Mapping
from pathlib import Path

import certifi
import truststore

from civicflow.errors import CivicflowError, InputError
from civicflow.scrapers.options import Tls

LEGACY_SERVER_CONNECT = 0x4
"""OpenSSL's option for servers that predate secure renegotiation. Python names it from 3.12 on."""
NO_ISSUER = (20, 21)
"""OpenSSL's codes for a chain of certificates that stops before it reaches a trusted one."""
OUTDATED = ("HANDSHAKE_FAILURE", "DH_KEY_TOO_SMALL", "UNSAFE_LEGACY_RENEGOTIATION", "WRONG_SIGNATURE_TYPE")


def context(tls: Tls, files: Mapping[str, bytes]) -> ssl.SSLContext:
    """Return a context that trusts the system's authorities, Mozilla's, and any named in the environment."""
    # On macOS and Windows truststore would trust an intermediate for its own sake, so it is not used then.
    made = (ssl.SSLContext if tls.intermediate else truststore.SSLContext)(ssl.PROTOCOL_TLS_CLIENT)
    if tls.intermediate:
        _load_intermediate(made, tls.intermediate, files[tls.intermediate])
        made.load_default_certs()
    made.load_verify_locations(certifi.where())
    for variable in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
        if path := os.environ.get(variable):
            try:
                made.load_verify_locations(*((None, path) if Path(path).is_dir() else (path, None)))
            except OSError:
                raise InputError(
                    f"{variable} names {path}, which holds no certificate. Correct it."
                ) from None
    if tls.old_ciphers:
        made.set_ciphers("DEFAULT:!aNULL:!eNULL:@SECLEVEL=1")
        made.options |= LEGACY_SERVER_CONNECT
    made.set_alpn_protocols(["http/1.1"])
    if sys.platform == "linux":
        # Here truststore only loads the system's file into a plain context, but anew for each connection.
        return made.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="localhost").context
    return made


def explained(url: str, error: BaseException) -> CivicflowError | None:
    """Return the error to raise for a failed handshake, if trying again would not help."""
    if isinstance(error, ssl.SSLCertVerificationError):
        remedy = "To trust your own authority, add it to the system's or set REQUESTS_CA_BUNDLE."
        if getattr(error, "verify_code", None) in NO_ISSUER:
            remedy = f'If the site omits its intermediate, give tls.intermediate = "FILE". {remedy}'
        problem = getattr(error, "verify_message", None) or error
        return CivicflowError(f"{url}: its TLS certificate is not valid ({problem}).\n{remedy}")
    reason = str(getattr(error, "reason", ""))
    if isinstance(error, ssl.SSLError) and any(sign in reason for sign in OUTDATED):
        return CivicflowError(
            f"{url}: no TLS connection could be agreed ({reason.lower().replace('_', ' ')}).\n"
            "If the site's ciphers are outdated, set tls.old_ciphers = true. It is still verified."
        )
    return None


def _load_intermediate(made: ssl.SSLContext, name: str, content: bytes) -> None:
    """Add certificates that complete a chain. The chain must still end at an authority that is trusted."""
    start = content.find(b"-----BEGIN")
    try:
        made.load_verify_locations(
            cadata=content[start:].decode("ascii", "ignore") if start >= 0 else content
        )
    except (ssl.SSLError, ValueError):
        raise InputError(f"tls.intermediate: {name} holds no certificate. Give a PEM or DER file.") from None
    loaded = made.get_ca_certs()
    if len(loaded) < made.cert_store_stats()["x509"] or any(c["subject"] == c["issuer"] for c in loaded):
        raise InputError(
            f"tls.intermediate: {name} holds a certificate that is not an intermediate. Remove it. "
            "To trust an authority of your own, set REQUESTS_CA_BUNDLE."
        )
    made.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
