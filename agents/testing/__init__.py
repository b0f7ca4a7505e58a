"""The contracts that every stage and mind keeps, to run in your own tests.

def test_my_gate():
    check_stage(MyGate())
"""

from harp.agents.testing.contracts import ContractError, check_mind, check_stage

__all__ = ["ContractError", "check_mind", "check_stage"]
