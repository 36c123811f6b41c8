import subprocess
import sys

RACE = """
import sys, threading, time
from rollcast.shared.process import global_generators

threading.Thread(target=__import__, args=["torch"]).start()
while "torch" not in sys.modules:
    time.sleep(0.001)
global_generators.seed(1)
"""


def test_torch_is_seeded_while_another_thread_is_still_importing_it():
    subprocess.run([sys.executable, "-P", "-c", RACE], check=True)
