from zluda_py.cli import main

main(prog_name="zluda-py")
