"""Started by the engine, which reads the port from the first line of output."""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import grpc

from clearance.sandbox.plugin.server import Provider

_LARGEST_MESSAGE = 400 * 2**20

# Ctrl-C reaches the whole process group, and the engine still needs us to finish its steps.
signal.signal(signal.SIGINT, signal.SIG_IGN)
engine = os.getppid()
server = grpc.server(
    ThreadPoolExecutor(16),
    [Provider(engine_address=sys.argv[-1]).handlers()],
    options=[("grpc.max_receive_message_length", _LARGEST_MESSAGE)],
)
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
# An engine that was killed cannot stop its plugins.
while os.getppid() == engine:
    time.sleep(0.5)
os._exit(0)
