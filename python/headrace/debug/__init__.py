"""Seeing inside a run. None of it costs anything until it is used."""

from headrace.debug._profile import Profile, profile
from headrace.debug._samples import sample_feeds
from headrace.debug._stepping import breakpoint, check_numerics, trace

__all__ = ["Profile", "breakpoint", "check_numerics", "profile", "sample_feeds", "trace"]
