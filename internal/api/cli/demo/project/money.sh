# Amounts are whole cents, so that nothing is lost to floating point.

# money CENTS prints an amount, as in 12.50.
money() {
	printf '%d.%d' $(($1 / 100)) $(($1 % 100))
}

# discount CENTS prints what comes off a subtotal: 5% from 500.00 up.
discount() {
	if (($1 >= 50000)); then
		echo $((($1 * 5 + 50) / 100))
	else
		echo 0
	fi
}
