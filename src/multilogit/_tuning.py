"""The numbers that affect how soon a fit ends, and never whether it is right.

They were set on the benchmarks. Sizes are in entries of an array unless they say otherwise.
"""

# Rows

# Less work than this, in multiplications, is not worth a thread of its own.
SHARD_WORK = 10_000_000
# Each sparse shard surveys all the columns and yields a whole gradient, so it must have this much
# more for each coefficient.
SHARD_COEFFICIENT_WORK = 16
# The results of more shards than this are added up in pairs, side by side.
SERIAL_SUMS = 3
# A block's logits, and a dense block's features, stay in the cache. Smaller blocks mean more and
# shorter calls, and threads then spend their time handing the interpreter to each other.
BLOCK_LOGITS = 2**17
BLOCK_ENTRIES = 2**20
# Fewer rows than this leave a block's products too short for BLAS.
LEAST_BLOCK_ROWS = 128
# Each sparse block yields a whole gradient, so it grows with the columns, up to this many logits.
MOST_BLOCK_LOGITS = 2**24
# Up to this many logits, a shard keeps its last residuals for the passes that measure curvature.
REMEMBERED_LOGITS = 2**21
# A dense working copy is kept in float64 up to the first size, and in float32 up to the second.
SMALL_COPY_BYTES = 2**24
LARGEST_COPY_BYTES = 2**32
# Below these counts NumPy vectorizes only across rows, so classes or columns are laid out first.
FEW_CLASSES = 48
FEW_COLUMNS = 32
# Under this many classes, a matrix product centres them faster than a subtraction does.
CENTRED_BY_MATRIX = 14
# Under this many rows, one slow call to `log1p` beats several fast ones.
SHORT_LOGARITHMS = 500
# From this many columns, finding those in use is cheaper than carrying the empty ones.
MANY_COLUMNS = 2**18
# They are found by marking, and not by sorting, up to this many columns for each entry.
LISTED_COLUMNS = 8
# Dense rows are rotated into their own span up to this many, past which their Gram matrix costs
# more than it saves, and from this many columns.
ROW_SPACE_ROWS = 2_000
ROW_SPACE_COLUMNS = 100
# Coefficients are worked through in chunks that stay in the cache, side by side.
CHUNK_ENTRIES = 2**18
# Sampled rows are joined into batches, so that their products are fast: of about this many rows
# for each column, and up to this size.
BATCH_ROWS_BY_COLUMN = 16
BATCH_ENTRIES = 2**22

# Modelled costs, in nanoseconds of one core. Only their ratios matter.

DENSE_PRODUCT_COST = 0.03  # one multiplication in a float32 matrix product
SPARSE_PRODUCT_COST = 0.2  # the same, by a sparse matrix
SPARSE_PAIR_COST = 5.0  # one multiplication between two sparse matrices
SPARSE_ENTRY_PAIRS = 3.0  # preparing an entry for that costs as much as this many
COPY_COST = 1.5  # gathering and scaling one entry
SQUARING_COST = 0.6  # for one entry
SOFTMAX_COST = 3.0  # for each logit
ROW_OVERHEAD = 6  # a product or a softmax costs as much as if there were this many more classes
VARIABLE_COST = 20.0  # the change of variables and SciPy's step, for each coefficient
ITERATION_COST = 100_000.0  # Python's share of an iteration
FACTOR_COST = 40_000.0  # Python's share of one factorization
PRODUCT_CALL_COST = 20_000.0  # Python's share of one output's outer products
SPARSE_CALL_COST = 300_000.0  # Python's share of one product between sparse matrices
SPARSE_PART_PASSES = 1.5  # taking rows and columns out of a sparse matrix, in passes
FACTOR_ENTRY_COST = 10.0  # scaling and copying one entry of a factor
WALL_FACTORS = 2.0  # finding the walls that a step meets takes about a second factorization
WALL_COST = 400_000.0  # Python's share of that, for each factor after the first

# Preconditioners

# What the first may cost, in iterations. Ill-conditioning raises that, up to the second figure,
# and so does a part of the iterations already spent. Small problems can afford anything.
FIRST_BUDGET = 3.0
CONDITIONED_BUDGET = 21.0
BUDGET_GROWTH = 0.25
SMALL_BUDGET = 100.0
# Under a head of all the columns, a fit that is far off takes about this many more iterations.
HEAD_ITERATIONS = 25
# A slow start says little of the pace to come, so it counts as gaining this many factors of e.
LEAST_PROGRESS = 5.0
# Some of the columns help much less than all of them, so they get this part of the budget.
PARTIAL_BUDGET = 1 / 8
LARGEST_FACTORS = 2**26
# Rows to sample for each of a factor's coefficients: at least, and for each iteration of budget.
LEAST_SAMPLE = 3
SAMPLE_BY_BUDGET = 7
# Smaller factors are mostly Python's work, for which threads would only take turns.
THREADED_FACTOR = 100
# A column whose curvature is this many times its penalty's deserves a place in a partial head.
CURVED = 1000.0
# A sample that claims a direction this much flatter than the diagonal is checked on all the rows.
SUSPECT_INFLATION = 1e3
# A row whose leverage comes out above 1 was missed; random probes overstate it by up to this.
MISSED_LEVERAGE = 20.0
# A coefficient with less curvature than this part of its penalty's needs no variable of its own;
# nor may a row's worth of such coefficients have more than the second figure between them.
QUIET = 0.1
QUIET_ROW = 1.0
# More classes leave more coefficients quiet. Sharing pays from this many coefficients × outputs.
QUIET_WORK = 1.5e7
# Most directions are flatter than the diagonal, so its data's part is scaled down: by the first
# figure, or where long rows inflate it, by the last best first step times the second, to the third.
DAMPING = 0.5
DAMPING_BY_STEP = 2.0
LEAST_DAMPING = 0.03
# The part of L1's slope, over the size of the coefficient, that is lent to it as curvature: the
# most while far off, the most otherwise, as after a warm start, and the least.
FAR_BEND = 1.0
NEAR_BEND = 1e-4
LEAST_BEND = 1e-7
# A first step of less than this part of Newton's has been caught on walls.
CAUGHT_STEP = 1e-3
# As many coefficients may enter as are in use, and at least this many for each output.
LEAST_ENTERING = 100
# How often the prediction of which walls a step meets may find that it overlooked some.
WALL_ATTEMPTS = 8

# Rounds

# The length of the first round, which is short since the curvature changes fastest then, and the
# least of the others: for a head of all the columns, and for a diagonal.
HEAD_LENGTHS = 3, 4
DIAGONAL_LENGTHS = 7, 15
# Python's share of a round's start, in its shares of an iteration, which a longer round repays.
ROUND_CALLS = 2
# Correlations that a preconditioner misses are learned only within a round, so those rounds last
# this part of the iterations so far.
LENGTH_GROWTH = 0.3
# Besides its price, a fresh round takes this many iterations to do better than the last.
RESTART_ITERATIONS = 3
# The price of a diagonal, which is more the memory that L-BFGS loses than the pass that it takes.
DIAGONAL_PRICE = 5.0
# A round that is about to arrive may go on to this many times its length.
LONGEST_ROUND = 3
# The part of the distance that a round is expected to leave, which its precision must resolve.
ROUND_PROGRESS = 0.01
# Beyond this distance the next preconditioner will not be the last.
FAR = 1e-3
# Where F has arrived and some coefficient has not, the distance is cut by this much more: the
# first time, when it is usually close, and later.
WELL_PAST = 1.5, 10.0
# A round of Newton's aims this much lower, lest the Hessian that checks it ask for another.
NEWTON_AIM = 4.0
# The penalty's bound is not worth a pass while a rough one is this many times too high.
HOPELESS_BOUND = 10.0
# The first step under a diagonal, in Newton steps, until a round has measured a better one.
DIAGONAL_FIRST_STEP = 0.3
# A round on part of the coefficients ends once this part of what it promised is left.
EXHAUSTED = 1e-3
# So does one whose line searches have wasted this many trials, since it is caught on its walls.
WASTED_TRIALS = 3
# The iterations over which the pace of a round is judged.
PACE_WINDOW = 5
# L-BFGS's memory.
MEMORY = 20
# From this many variables, SciPy works in the span of the gradients. That has room for a round's
# iterations and this many more trials, within this many entries, and at least this many vectors.
FEW_VARIABLES = 1000
SPARE_TRIALS = 8
SPAN_ENTRIES = 2**24
LEAST_SPAN = 10

# Screening

# From this many columns, L1 is fitted on those in use and those that are stirring: pulled on by
# this part of their penalty. The columns may grow this many times at once, up to this share of all.
SCREENED_COLUMNS = 400
STIRRING = 0.8
SCREENED_GROWTH = 3
SCREENED_SHARE = 0.6

# Rehearsals

# They are for a first round that ends at least this far from the optimum.
REHEARSAL_DISTANCE = 0.1
# One ends unchecked once its estimate is this part of its tolerance.
REHEARSED = 0.01
# Rows are shortened if the longest is this many times the median, in this many stages, each
# solved to this tolerance in at most this many iterations.
LONG_ROW = 100
SHORTENED_STAGES = 5
SHORTENED_TOL = 1e-3
SHORTENED_ITERATIONS = 30
# Rows are sampled if even Newton's first step overshoots this much: this many for each
# coefficient and at least this many in all, if that is no more than this part of them.
OVERSHOOT = 0.5
SAMPLED_BY_COEFFICIENT = 25
SAMPLED_ROWS = 3_000
SAMPLED_SHARE = 1 / 8
# This part of the sample goes to rows with unusually large values, and the rest evenly to classes.
SAMPLED_OUTLIERS = 0.7
SAMPLED_TOL = 1e-2
SAMPLED_ITERATIONS = 200
# Cells are wild if they pass the first figure, lie within the second factor of their column's
# largest, and number at most the third.
WILD_REACH = 1e4
WILD_RANGE = 100
WILD_CELLS = 30
WILD_TOL = 1e-5
WILD_ITERATIONS = 200
