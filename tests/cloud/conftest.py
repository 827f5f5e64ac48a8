from tests.cloud.fixtures import cloud, public_sandbox

__all__ = ["cloud", "public_sandbox"]
