from compatgrid.cli import main

main()
