"""The limit on BLAS's threads, as the methods name it."""

from ppl.blas import OneThread

one_thread = OneThread
