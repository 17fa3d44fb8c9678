# Samples one period of a wave, smooths it, and checks what is known of both.
let n = 2000
let step = 2 * 3.141592653589793 / n
array wave[i < n] = sin(i * step)
let energy = sum(i < n) wave[i] * wave[i]
print energy
check energy ~ n / 2
check max(i < n) wave[i] ~ 1
check min(i < n) wave[i] ~ -1

# A reduction inside a parallel loop runs on one thread.
array smooth[i < n - 2] = sum(j < 3) wave[i + j] / 3
check smooth[499] ~ (1 + 2 * cos(step)) / 3

# An element on a line of its own gives a debugger a place to stop inside the loop.
array damped[i < n] =
    wave[i] * exp(-i * step)
check damped[500] ~ exp(-500 * step)
