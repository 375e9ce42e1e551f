from spikewright.cli import main

main()
