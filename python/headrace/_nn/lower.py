from headrace._math.casts import cast

__all__ = ["cast"]
