<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="4" skipped="0" failures="1" errors="0" uuid="4748b6ca-21c3-4b44-b6cd-e698dc2d12fe" timestamp="2026-12-25T21:45:59.586+00:00" time="0.087">
    <testsuite name="shop" tests="2" skipped="0" errors="0" failures="0">
        <testcase name="tests::nothing_in_particular" classname="shop" timestamp="2026-12-25T21:45:59.587+00:00" time="0.039"/>
        <testcase name="tests::reload" classname="shop" timestamp="2026-12-25T21:45:59.587+00:00" time="0.047"/>
    </testsuite>
    <testsuite name="shop::stock" tests="2" skipped="0" errors="0" failures="1">
        <testcase name="reload" classname="shop::stock" timestamp="2026-12-25T21:45:59.634+00:00" time="0.028">
            <failure message="thread &apos;reload&apos; (27214) panicked at tests/stock.rs:4:5" type="test failure with exit code 101">thread &apos;reload&apos; (27214) panicked at tests/stock.rs:4:5:
assertion failed: ![&quot;pear&quot;].contains(&amp;&quot;pear&quot;)
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <system-out>
running 1 test
test reload ... FAILED

failures:

failures:
    reload

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.01s

</system-out>
            <system-err>
thread &apos;reload&apos; (27214) panicked at tests/stock.rs:4:5:
assertion failed: ![&quot;pear&quot;].contains(&amp;&quot;pear&quot;)
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
        <testcase name="coupon" classname="shop::stock" timestamp="2026-12-25T21:45:59.626+00:00" time="0.044"/>
    </testsuite>
</testsuites>
