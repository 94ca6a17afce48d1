from zluda_py.cli import start

start()
