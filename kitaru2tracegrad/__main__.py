from kitaru2tracegrad.cli import main

main()
