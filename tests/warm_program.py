"""An `lrcli` for shell scripts whose imports are done once, since they are most of a small run.

`serve` forks for each command line. This file, run with the socket's path, is the client.
"""

import json
import os
import socket
import sys


def serve(path):
    import signal

    import lrcli.report.deliver
    import lrcli.report.plots.drawing
    import lrcli.report.predictions
    import lrcli.report.terminal  # noqa: F401
    from lrcli.cli.app import run

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener = socket.create_server(path, family=socket.AF_UNIX)
    print("ready", flush=True)
    while True:
        with listener.accept()[0] as connection:
            if os.fork():
                continue
            message, streams, *_ = socket.recv_fds(connection, 1 << 16, 3)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            folder, *arguments = json.loads(message)
            os.chdir(folder)
            connection.send(bytes([run(arguments)]))
            os._exit(0)


def ask(path, *arguments):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        socket.send_fds(connection, [json.dumps([os.getcwd(), *arguments]).encode()], [0, 1, 2])
        return (connection.recv(1) or b"\x01")[0]  # a crash sends nothing


if __name__ == "__main__":
    sys.exit(ask(*sys.argv[1:]))
