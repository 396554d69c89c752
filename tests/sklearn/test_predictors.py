# ruff: noqa: E501 - one case a line
import numpy as np
import pytest

import onnxhub
from onnxhub.testing import assert_same_answers
from tests.runtimes import run_on
from tests.sklearn.data import check, fitted, rows

PLAIN_REGRESSORS = (
    "ARDRegression BayesianRidge ElasticNet ElasticNetCV GammaRegressor HuberRegressor Lars LarsCV Lasso LassoCV "
    "LassoLars LassoLarsCV LassoLarsIC OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV PoissonRegressor "
    "RANSACRegressor RidgeCV SGDRegressor TweedieRegressor LinearSVR"
)
MULTI_TASK = "MultiTaskElasticNet MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV"
LINEAR = f"""
{chr(10).join(f"numbers | amount | {name}()" for name in PLAIN_REGRESSORS.split())}
{chr(10).join(f"numbers | amounts | {name}()" for name in MULTI_TASK.split())}
numbers,float32,sparse | amount,amounts | Ridge()
numbers | amounts | LinearRegression(fit_intercept=False)
numbers | amount | QuantileRegressor(alpha=0)
numbers | amount | TheilSenRegressor(max_subpopulation=50)
numbers | amount | TweedieRegressor(power=1.5)
numbers,float32,sparse | yes,three | LogisticRegression()
numbers | two,three | LogisticRegression(multi_class='multinomial') | until 1.7
numbers | three | LogisticRegression(solver='liblinear') | until 1.7
numbers | three | LogisticRegressionCV(Cs=2, cv=2)
numbers | two,three | SGDClassifier('log_loss')
numbers | two,five | SGDClassifier('modified_huber')
numbers | three | SGDClassifier(average=True)
numbers | three | Perceptron()
numbers | two | PassiveAggressiveClassifier() | until 1.9
numbers | amount | PassiveAggressiveRegressor() | until 1.9
age new_town town_gaps | two | RandomForestClassifier(5, categorical_features=['new_town', 'town_gaps']) | since 1.10
new_town age | three | ExtraTreesClassifier(5, categorical_features=[0]) | since 1.10
counts | amount | DecisionTreeRegressor(categorical_features=[1, 4]) | since 1.10
counts | amount | ExtraTreeRegressor(categorical_features=[1, 4]) | since 1.10
numbers | two,three | LinearSVC()
numbers | three,labels | RidgeClassifier()
numbers | two | RidgeClassifierCV()
numbers | none | SGDOneClassSVM()
numbers | two,three | LinearDiscriminantAnalysis()
numbers | three | LinearDiscriminantAnalysis('eigen', shrinkage=0.2, n_components=1)
numbers,float32 | two,three,labels | MLPClassifier((7, 5), max_iter=20)
numbers | amount,amounts | MLPRegressor(hidden_layer_sizes=(7,), activation='tanh', max_iter=20)
sparse | amount | MLPRegressor(hidden_layer_sizes=(7,), activation='logistic', loss='poisson', max_iter=20) | since 1.7
"""
TREES = """
gaps,sparse | three,several | DecisionTreeClassifier(max_depth=5)
rounded | amount,amounts | DecisionTreeRegressor()
numbers | two | ExtraTreeClassifier()
numbers | amount | ExtraTreeRegressor(min_samples_split=999)
gaps,float32 | two,three,labels | RandomForestClassifier(6, class_weight='balanced')
gaps | amount,amounts | RandomForestRegressor(5)
numbers | five | ExtraTreesClassifier(5, max_depth=4)
numbers | amount | ExtraTreesRegressor(5)
numbers | none | RandomTreesEmbedding(4)
numbers,sparse | none | IsolationForest(n_estimators=9, contamination=0.2)
numbers | none | IsolationForest(n_estimators=9, max_features=2)
numbers,sparse | two,three | GradientBoostingClassifier(n_estimators=5)
numbers | two | GradientBoostingClassifier(n_estimators=5, loss='exponential', init=LogisticRegression())
numbers | three | GradientBoostingClassifier(n_estimators=3, init=GaussianNB())
numbers | amount | GradientBoostingRegressor(n_estimators=5, loss='huber', init='zero')
numbers | amount | GradientBoostingRegressor(n_estimators=5, loss='quantile')
gaps,float32 | two,three | HistGradientBoostingClassifier(max_iter=5)
gaps | amount | HistGradientBoostingRegressor(max_iter=5, loss='gamma')
codes | amount | HistGradientBoostingRegressor(max_iter=5, categorical_features=[2], min_samples_leaf=3)
gaps kind age | three | HistGradientBoostingClassifier(max_iter=5, categorical_features='from_dtype', min_samples_leaf=3)
"""
DENSITIES = """
numbers,float32 | three | GaussianNB()
counts,sparse | three | MultinomialNB()
counts | two | ComplementNB(norm=True)
numbers,sparse | three | BernoulliNB(binarize=0.5)
codes | three | CategoricalNB()
numbers | two,three | QuadraticDiscriminantAnalysis(reg_param=0.1)
numbers | none | GaussianMixture(3)
numbers | none | GaussianMixture(3, covariance_type='tied')
numbers | none | BayesianGaussianMixture(n_components=3, covariance_type='diag')
numbers | none | GaussianMixture(3, covariance_type='spherical')
numbers | none | EllipticEnvelope()
numbers | none | KernelDensity(bandwidth='scott')
two | none | KernelDensity(kernel='epanechnikov', bandwidth=30, metric='manhattan')
"""
KERNELS = """
numbers,sparse | two,five | SVC(probability=True)
numbers | three | SVC(kernel='poly', degree=2, coef0=1, decision_function_shape='ovo')
numbers,sparse | five | SVC(kernel='linear', break_ties=True)
kernel | three | SVC(kernel='precomputed')
numbers | three | NuSVC(kernel='sigmoid', gamma=0.01)
numbers,float32 | amount | SVR()
numbers | amount | SVR(epsilon=99)
sparse | amount | NuSVR(kernel='linear')
numbers | none | OneClassSVM()
numbers | amount,amounts | KernelRidge(kernel='laplacian')
positive | amount | KernelRidge(kernel='additive_chi2', alpha=9)
numbers | amount | KernelRidge(kernel=RBF(2))
numbers | amount,amounts | GaussianProcessRegressor(2 * RBF([1, 2, 3, 4, 5]) + WhiteKernel(), optimizer=None, normalize_y=True)
numbers | amount | GaussianProcessRegressor(Matern(nu=2.5) * DotProduct() ** 2 + RationalQuadratic(2, 3), optimizer=None, alpha=1)
two | amount | GaussianProcessRegressor(ExpSineSquared(3, 9) + Matern(nu=0.5) + PairwiseKernel(), optimizer=None, alpha=9)
numbers | two,three | GaussianProcessClassifier(Matern() + DotProduct(), optimizer=None)
"""
NEIGHBOURS = """
numbers,float32,sparse | three | KNeighborsClassifier(4)
numbers | several | KNeighborsClassifier(weights='distance', p=3)
numbers | two | KNeighborsClassifier(metric='cosine', weights=lambda d: np.exp(-d))
numbers,rounded | amount,amounts | KNeighborsRegressor(weights='distance')
numbers | amount | KNeighborsRegressor(metric='chebyshev')
numbers | amount | KNeighborsRegressor(metric='canberra')
numbers | amount | KNeighborsRegressor(metric='correlation')
numbers | amount | KNeighborsRegressor(metric='seuclidean', metric_params={'V': np.arange(1.0, 6)})
numbers | amount | KNeighborsRegressor(metric='mahalanobis', metric_params={'VI': np.eye(5) + 0.2})
two | amount | KNeighborsRegressor(metric='haversine', weights='distance')
counts | amount | RadiusNeighborsRegressor(0.5, metric='hamming')
counts | amount | RadiusNeighborsRegressor(0.45, metric='jaccard', algorithm='ball_tree')
numbers | amount,amounts | RadiusNeighborsRegressor(2.5, weights='distance')
numbers | three | RadiusNeighborsClassifier(2.0, outlier_label='odd')
numbers | several | RadiusNeighborsClassifier(2.0, outlier_label='most_frequent', weights='distance')
numbers | none | KNeighborsTransformer()
numbers | none | RadiusNeighborsTransformer(mode='connectivity', radius=3)
numbers | none | LocalOutlierFactor(novelty=True)
numbers | two,three | NearestCentroid('manhattan')
numbers | three | NearestCentroid(priors='empirical', shrink_threshold=0.1) | since 1.6
two | five | LabelPropagation()
numbers | five | LabelSpreading('knn')
numbers,float32,sparse | none | KMeans(4)
numbers | none | MiniBatchKMeans(4)
numbers | none | BisectingKMeans(6)
numbers | none | Birch(threshold=2)
two | none | MeanShift(bandwidth=0.3, bin_seeding=True)
numbers | none | AffinityPropagation()
"""
OTHERS = """
numbers | three,several | DummyClassifier()
numbers | three | DummyClassifier(strategy='constant', constant='top')
numbers | amount,amounts | DummyRegressor(strategy='median')
one | amount | IsotonicRegression()
one | amount | IsotonicRegression(increasing='auto', out_of_bounds='clip', y_max=9)
"""
CASES = rows(LINEAR + TREES + DENSITIES + KERNELS + NEIGHBOURS + OTHERS)


@pytest.mark.parametrize(("source", "inputs", "target"), CASES)
def test_predictor_matches_sklearn(source, inputs, target):
    check(source, inputs, target)


@pytest.mark.old_runtime
@pytest.mark.parametrize(
    ("source", "inputs", "method"),
    [
        ("LatentDirichletAllocation(10, max_iter=2)", "counts", "transform"),
        ("KNNImputer()", "gaps", "transform"),
        ("LabelSpreading()", "numbers", "predict_proba"),
    ],
)
def test_loops_and_tiny_weights_on_rs6(source, inputs, method):
    model, x = fitted(source, inputs)
    file = onnxhub.convert(model, target="rs6", outputs=[method]).model
    for part in (x[:1], x[:7], x[-30:]):
        np.testing.assert_allclose(run_on("rs6", file, part)[method], getattr(model, method)(part), atol=1e-3)


def test_a_loop_that_would_crash_the_runtime_of_rs5_is_refused():
    with pytest.raises(onnxhub.UnsupportedError, match="vectors of indices"):
        onnxhub.convert(fitted("LatentDirichletAllocation(3, max_iter=2)", "counts")[0], target="rs5")


@pytest.mark.parametrize("source", ["KMeans(4)", "MiniBatchKMeans(4)", "BisectingKMeans(4)"])
def test_k_means_of_float32_takes_float32_with_no_sample(source):
    assert assert_same_answers(fitted(source, "float32", "none")[0]).report.inputs[0].dtype == "float32"
