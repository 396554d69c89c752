# ruff: noqa: E501 - one case a line
"""The models that are fitted under earlier releases. A release that cannot fit a case leaves it out."""

import pandas as pd
import scipy.sparse

from tests.sklearn import test_composition, test_predictors, test_transformers
from tests.sklearn.data import FRAME, INPUTS, TARGETS, TRAIN

KEPT = """
numbers | three | RandomForestClassifier(2, max_depth=2)
age gaps town | two | pipe(ColumnTransformer([('n', pipe(SimpleImputer(), StandardScaler()), ['gaps']), ('c', OneHotEncoder(handle_unknown='ignore'), ['town'])], remainder='passthrough'), LogisticRegression())
numbers | three | GradientBoostingClassifier(n_estimators=2, max_depth=1)
numbers | two | GradientBoostingClassifier(n_estimators=2, max_depth=1, loss='exponential')
numbers | amount | GradientBoostingRegressor(n_estimators=2, max_depth=1, loss='huber')
numbers | two | HistGradientBoostingClassifier(max_iter=2, max_depth=2, max_bins=8)
numbers | three | AdaBoostClassifier(n_estimators=2)
numbers | three | AdaBoostClassifier(n_estimators=2, algorithm='SAMME')
numbers | three | LogisticRegression(solver='liblinear')
numbers | two | LogisticRegression(solver='lbfgs', multi_class='multinomial')
numbers | three | CalibratedClassifierCV(LinearSVC(), cv=2)
numbers | amount | pipe(MinMaxScaler(), PolynomialFeatures(), PCA(3), Ridge())
two | two | KNeighborsClassifier(p=3)
codes | two | SVC(probability=True)
texts | three | pipe(TfidfVectorizer(), MultinomialNB())
numbers | three | OneVsRestClassifier(DecisionTreeClassifier(min_samples_leaf=2))
numbers | three | SGDClassifier(loss=LOG_LOSS, learning_rate='constant', eta0=1000)
"""
"""These are saved in the repository for each release, and converted in every test run."""

RETIRED = """
numbers | two,three | LogisticRegression(solver='lbfgs', multi_class='ovr')
numbers | two,three | LogisticRegression(solver='lbfgs', multi_class='auto')
numbers | two,three | LogisticRegression(solver='liblinear', multi_class='auto')
numbers | three | LogisticRegression(solver='newton-cholesky')
numbers | two,three | LogisticRegressionCV(Cs=2, cv=2, multi_class='multinomial')
numbers | three | LogisticRegressionCV(Cs=2, cv=2, solver='liblinear')
numbers | two,three | SGDClassifier(loss='log')
numbers | two,three | SGDClassifier(loss='log', average=True)
numbers | amount | SGDRegressor(loss='huber', average=True)
numbers | amount | pipe(MinMaxScaler(), PoissonRegressor())
numbers | amount | LinearRegression(normalize=True)
numbers | amount | BayesianRidge(normalize=True)
numbers | amount | RANSACRegressor(Ridge())
numbers | two,three | RidgeClassifierCV()
numbers | amount | TweedieRegressor(power=1.5, link='identity')
numbers | amount | TweedieRegressor(power=0, link='log')
numbers | two,three | LinearDiscriminantAnalysis(solver='lsqr')
numbers | two,three | LinearDiscriminantAnalysis(solver='eigen')
numbers | two,three | MLPClassifier(hidden_layer_sizes=(4,), max_iter=20, solver='sgd')
numbers | two,three,several | DecisionTreeClassifier(max_depth=4, class_weight='balanced')
numbers | two,three,labels | RandomForestClassifier(5, max_depth=4, oob_score=True)
numbers | amount,amounts | RandomForestRegressor(3, criterion='mae')
numbers | two,three | GradientBoostingClassifier(n_estimators=3, init='zero')
numbers | two,three | GradientBoostingClassifier(n_estimators=9, subsample=0.5, n_iter_no_change=1)
numbers | two | GradientBoostingClassifier(n_estimators=3, init=GaussianNB())
numbers | two,three | GradientBoostingClassifier(n_estimators=3, init=DecisionTreeClassifier())
numbers | labels | RidgeClassifierCV()
numbers | amount | GradientBoostingRegressor(n_estimators=3, init=Ridge())
numbers | amount | GradientBoostingRegressor(n_estimators=3, loss='lad')
numbers | amount | GradientBoostingRegressor(n_estimators=3, loss='absolute_error')
numbers,gaps | two,three | HistGradientBoostingClassifier(max_iter=3)
numbers,gaps | amount | HistGradientBoostingRegressor(max_iter=3)
numbers | amount | HistGradientBoostingRegressor(max_iter=3, loss='poisson')
numbers | amount | HistGradientBoostingRegressor(max_iter=3, loss='least_absolute_deviation')
numbers | amount | HistGradientBoostingRegressor(max_iter=3, loss='quantile', quantile=0.3)
counts | three | HistGradientBoostingClassifier(max_iter=5, categorical_features=[1, 4], min_samples_leaf=3)
numbers | two,three | AdaBoostClassifier(LogisticRegression(), n_estimators=3)
numbers | two | AdaBoostClassifier(n_estimators=5, algorithm='SAMME')
numbers | amount | BaggingRegressor(n_estimators=3, max_features=3)
numbers | three | BaggingClassifier(n_estimators=3)
numbers | three | BaggingClassifier(LogisticRegression(), n_estimators=3)
numbers | none | IsolationForest(n_estimators=5, behaviour='new', contamination='auto')
numbers | none | IsolationForest(n_estimators=5, behaviour='new', max_samples=8)
numbers | none | IsolationForest(n_estimators=5, max_features=4, bootstrap=True)
numbers | three | VotingClassifier([('a', GaussianNB()), ('b', None), ('c', LogisticRegression())], voting='soft', weights=[1, 2, 3])
numbers | three | VotingClassifier([('a', GaussianNB()), ('c', LogisticRegression())])
numbers | two,three | CalibratedClassifierCV(GaussianNB(), cv=2)
numbers | two,three | CalibratedClassifierCV(LogisticRegression(), cv=2, method='isotonic')
numbers | two,three | OneVsRestClassifier(SVC())
numbers | two,three | OneVsOneClassifier(GaussianNB())
numbers | three | GridSearchCV(SVC(), {'C': [1, 2]}, cv=StratifiedKFold(2), scoring='f1_macro')
numbers | two | GridSearchCV(LogisticRegression(), {'C': [1, 2]}, cv=2, scoring=make_scorer(f1_score))
numbers,sparse | two,three,five | SVC()
numbers | two,three | NuSVC(probability=True, gamma='scale')
numbers | amount | SVR(kernel='poly', gamma='auto')
numbers | three | KNeighborsClassifier(algorithm='ball_tree', metric='manhattan')
numbers | three | KNeighborsClassifier(algorithm='brute')
numbers | amount | KNeighborsRegressor(metric='wminkowski', p=3, metric_params={'w': np.arange(1.0, 6)})
numbers | amount | KNeighborsRegressor(metric='minkowski', p=3, metric_params={'w': np.arange(1.0, 6)})
numbers | two,three | NearestCentroid()
numbers | none | KernelDensity(bandwidth=0.7)
numbers | amount,amounts | GaussianProcessRegressor(RBF(2), optimizer=None, normalize_y=True)
numbers | three,several | DummyClassifier(strategy='prior')
numbers | three | DummyClassifier(strategy='most_frequent')
town flag age,codes | none | OneHotEncoder(sparse=False)
town age,codes | none | OneHotEncoder(drop='first', sparse=False)
town,codes | none | OneHotEncoder(drop='if_binary')
counts | none | OneHotEncoder(handle_unknown='ignore')
codes | none | OneHotEncoder(categories='auto')
codes | none | OneHotEncoder(categorical_features=[1])
codes | none | OneHotEncoder(n_values=6)
new_town | none | OneHotEncoder(min_frequency=20, drop='first', handle_unknown='ignore')
town,town_gaps | none | OrdinalEncoder()
new_town town_gaps | none | OrdinalEncoder(handle_unknown='use_encoded_value', unknown_value=-1)
gaps,empty | none | SimpleImputer(strategy='median')
town_gaps | none | SimpleImputer(strategy='most_frequent')
gaps | none | Imputer(strategy='median')
gaps | none | MissingIndicator()
gaps | none | KNNImputer(n_neighbors=140)
gaps,empty | none | IterativeImputer(max_iter=2)
empty | none | IterativeImputer(max_iter=2, initial_strategy='constant')
gaps | none | MinMaxScaler((-1, 2))
numbers | none | PolynomialFeatures(3, interaction_only=True)
numbers | none | PolynomialFeatures(include_bias=False)
gaps,counts | none | QuantileTransformer(n_quantiles=30)
rounded,counts | none | KBinsDiscretizer(encode='ordinal', strategy='uniform')
positive | none | FunctionTransformer(np.log1p)
positive | none | FunctionTransformer(np.sqrt, validate=False)
numbers | none | FastICA(3, whiten=True)
numbers | none | SparsePCA(2, max_iter=5, normalize_components=True)
numbers | none | KernelPCA(3, kernel='poly')
counts | none | NMF(3, alpha=0.1, l1_ratio=0.5)
numbers | none | RBFSampler(n_components=9)
numbers | none | DictionaryLearning(4, max_iter=2, alpha=0.3, transform_algorithm='threshold')
numbers | none | DictionaryLearning(4, max_iter=2, alpha=0.3, transform_algorithm='lasso_lars')
numbers | two | SelectFromModel(RandomForestClassifier(3), max_features=2)
numbers | two | SelectFromModel(LinearSVC(penalty='l1', dual=False, C=0.02))
numbers | amount | SelectFromModel(ElasticNet(alpha=0.4, l1_ratio=1))
numbers | amount | SelectFromModel(LassoCV(cv=2))
numbers | amount | SelectFromModel(GradientBoostingRegressor(n_estimators=9))
numbers | two | SelectKBest(f_classif, k=2)
age income town | two | pipe(ColumnTransformer([('c', OneHotEncoder(), ['town'])], remainder=StandardScaler()), LinearSVC())
age income town | none | ColumnTransformer([('p', 'passthrough', ['income']), ('c', OrdinalEncoder(), [2])])
age income town | none | ColumnTransformer([('n', StandardScaler(), pd.Index(['age', 'income'])), ('c', OneHotEncoder(), ['town'])])
age income town | none | ColumnTransformer([('n', StandardScaler(), [True, False, False])])
note age | two | pipe(ColumnTransformer([('t', TfidfVectorizer(), 'note')], remainder='passthrough'), LogisticRegression())
numbers | none | ColumnTransformer([('a', PCA(1), slice(0, 3)), ('b', 'drop', [3])], remainder='passthrough')
numbers | none | FeatureUnion([('a', PCA(1)), ('b', None), ('c', MaxAbsScaler())])
texts | none | TfidfVectorizer(strip_accents='unicode', stop_words='english')
texts | none | TfidfVectorizer(use_idf=False)
texts | none | HashingVectorizer(n_features=8, non_negative=True)
"""
"""Parameters and spellings that only earlier releases have, and what those releases did in ways of their own."""
_TIED = ("KNeighborsClassifier(4)", "sparse", "three")
"""Its whole counts tie, and each release of NumPy breaks a tie between neighbours in its own way."""


def parsed(table):
    """Unlike `data.rows`, this keeps every line, whatever the installed release."""
    cases = []
    for line in filter(None, map(str.strip, table.splitlines())):
        inputs, targets, source = line.split(" | ")[:3]
        cases += [(source, x, y) for x in inputs.split(",") for y in targets.split(",")]
    return cases


def every_case():
    modules = (test_transformers, test_predictors, test_composition)
    tables = [table for module in modules for table in vars(module).values() if isinstance(table, str)]
    current = [case for table in tables if table.startswith("\n") and " | " in table for case in parsed(table)]
    return [case for case in dict.fromkeys(parsed(KEPT) + parsed(RETIRED) + current) if case != _TIED]


def rows_of(inputs):
    return INPUTS[inputs] if inputs in INPUTS else FRAME[inputs.split()]


def jobs(cases, *, defaults, asked):
    """What `save_models.py` reads. With `defaults` it also fits every estimator. The last `asked` rows are answered."""
    return {
        "cases": cases,
        "defaults": defaults,
        "inputs": {inputs: _portable(rows_of(inputs)) for inputs in {"positive", *(case[1] for case in cases)}},
        "targets": {name: _portable(values) for name, values in TARGETS.items()},
        "train": TRAIN,
        "asked": asked,
    }


def _portable(data):
    if isinstance(data, pd.DataFrame):
        return "frame", {name: _portable_column(column) for name, column in data.items()}
    if scipy.sparse.issparse(data):
        return "sparse", data.toarray().tolist()
    return ("list", data) if data is None or isinstance(data, list) else (data.dtype.str, data.tolist())


def _portable_column(column):
    if column.dtype.kind == "M":
        return column.astype(str).tolist(), "datetime64[ns]"
    values = [float("nan") if pd.isna(value) else value for value in column.tolist()]
    return values, "object" if column.dtype == "str" else str(column.dtype)
