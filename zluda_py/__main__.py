from zluda_py.cli import main

main()
