"""How often the report says that the model fits, over a campaign's members.

usage: python -m verification.verdicts CAMPAIGN...
"""

import sys
from collections import Counter
from pathlib import Path

import pcatde_dist
from pcatde_dist.analysis.report.verdict import fit_finding

if __name__ == "__main__":
    for campaign in sys.argv[1:]:
        members = sorted(Path(campaign, "members").glob("*.zarr"))
        findings = [fit_finding(pcatde_dist.open_run(member)) for member in members]
        print(campaign, dict(Counter(finding.headline for finding in findings)))
        for member, finding in zip(members, findings, strict=True):
            if finding.status != "good":
                print(member.name, *finding.details)
