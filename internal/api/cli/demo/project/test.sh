# Usage: bash test.sh [GROUP]
. ./money.sh
group=${1:-} passed=0 failed=0

# expect NAME WANT GOT
expect() {
	if [[ $1 != "$group"* ]]; then
		return
	elif [[ $2 == "$3" ]]; then
		passed=$((passed + 1))
	else
		failed=$((failed + 1))
		echo "FAIL $1: got $3, want $2"
	fi
}

# total ORDER prints the last word of its invoice.
total() {
	local invoice
	invoice=$(bash invoice.sh "orders/$1.csv")
	echo "${invoice##* }"
}

expect money/plain 12.50 "$(money 1250)"
expect money/few-cents 7.05 "$(money 705)"
expect discount/below 0 "$(discount 49999)"
expect discount/from 2500 "$(discount 50000)"
expect invoice/march 124.65 "$(total march)"
expect invoice/april 713.83 "$(total april)"

echo "$passed passed, $failed failed"
((failed == 0))
