import subprocess
import sys

SCRIPT = """
import sys, threading, time

def load():
    from transom import Server

    Server(settings={"api": {"spec": sys.argv[1]}, "tools": {"mode": "docs"}}).prepare()

for _ in range(40):
    thread = threading.Thread(target=load)
    thread.start()
    thread.join()
    time.sleep(0.005)  # Lets the next thread take over this one's stack.
"""


def test_yaml_may_be_read_on_threads_that_come_and_go(tmp_path):
    document = tmp_path / "api.yaml"
    document.write_text("openapi: 3.1.0\npaths: {/a: {get: {}}}\n")

    done = subprocess.run([sys.executable, "-c", SCRIPT, document], capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, "")
