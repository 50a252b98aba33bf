from adaptsense.cli import main

main()
