<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="1" tests="6" time="0.352" timestamp="2026-12-25T21:46:22.866752+00:00"><testcase classname="test_cart.TestCart" name="test_reload[1]" time="0.001" /><testcase classname="test_cart.TestCart" name="test_reload[4]" time="0.009" /><testcase classname="test_cart.TestCart" name="test_nothing_in_particular" time="0.000" /><testcase classname="test_cart.TestStock" name="test_reload" time="0.005"><failure message="AssertionError: assert 'pear' not in ['pear']">self = &lt;test_cart.TestStock object at 0x7f4268ebce50&gt;

    def test_reload(self) -&gt; None:
&gt;       assert "pear" not in ["pear"]
E       AssertionError: assert 'pear' not in ['pear']

test_cart.py:21: AssertionError</failure></testcase><testcase classname="test_cart" name="test_coupon" time="0.009"><properties><property name="spec" value="cart/1.3" /></properties></testcase><testcase classname="test_cart" name="test_merge" time="0.000"><skipped type="pytest.skip" message="there is no sign-in yet">test_cart.py:30: there is no sign-in yet</skipped></testcase></testsuite></testsuites>