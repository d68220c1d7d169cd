"""A `cached_property` without a lock, as Python has from 3.12 on.

Before that, all instances of a class share one lock. Threads then wait for each other's results,
and a child that is forked while another thread holds it waits for ever.
"""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))
