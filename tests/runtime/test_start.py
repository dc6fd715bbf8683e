"""What loading a model does to the process around it."""

import gc
import subprocess
import sys
import weakref

import keras_w3

THREADS_LOAD = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import keras_w3

for stream in range(3):
    os.close(stream)
with ThreadPoolExecutor(3) as threads:
    models = list(threads.map(keras_w3.load, [None] * 3))
models[0].segment(np.eye(40))
assert "keras" not in sys.modules
from tensorflow.keras.layers import Dense
os._exit(0)
"""


def test_threads_load_without_a_console_and_leave_keras_for_later():
    assert subprocess.run([sys.executable, "-c", THREADS_LOAD]).returncode == 0


def test_a_dropped_model_frees_its_8_bit_copy_at_once(field):
    gc.disable()
    try:
        model = keras_w3.load()
        model.segment(field[0])
        copy = weakref.ref(model._fastest._replacements["maps"])
        del model
        assert copy() is None
    finally:
        gc.enable()
