"""Annotator agreement (ChainNet paper, §4.5). The entry point is `report.measure_agreement`."""
