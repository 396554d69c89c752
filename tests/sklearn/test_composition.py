# ruff: noqa: E501 - one case a line
import pytest

from tests.sklearn.data import check, rows

PIPELINES = """
age income town when | three | pipe(columns((StandardScaler(), ['age', 'income']), (OneHotEncoder(), ['town'])), LogisticRegression())
age flag town | two | pipe(columns((OneHotEncoder(), ['town']), remainder='passthrough'), RandomForestClassifier(3))
age income town | none | columns((MinMaxScaler(), selector(dtype_include='number')), remainder=OrdinalEncoder())
numbers | none | ColumnTransformer([('a', PCA(1), slice(0, 3)), ('b', 'drop', [3]), ('c', Normalizer(), []), ('d', 'passthrough', [-1])], transformer_weights={'d': 3})
note town age | two | pipe(columns((TfidfVectorizer(), 'note'), (OneHotEncoder(), ['town']), (StandardScaler(), ['age'])), MaxAbsScaler(), SelectKBest(k=9), SGDClassifier())
age income town | amount | pipe(columns((OneHotEncoder(sparse_output=False), ['town']), remainder=StandardScaler()), columns((MinMaxScaler(), ['remainder__age', 'onehotencoder__town_Oslo'])), Ridge()).set_output(transform='pandas')
numbers,sparse | none | FeatureUnion([('a', TruncatedSVD()), ('b', 'drop'), ('c', MaxAbsScaler()), ('d', 'passthrough')], transformer_weights={'c': 0.5})
numbers | none | Pipeline([('a', 'passthrough'), ('b', KMeans(3)), ('c', None)])
texts | three | pipe(CountVectorizer(), TfidfTransformer(), MultinomialNB())
texts | three | pipe(HashingVectorizer(), LinearSVC())
texts | two | pipe(FeatureUnion([('w', TfidfVectorizer()), ('c', CountVectorizer(analyzer='char'))]), RandomForestClassifier(3))
texts | two | pipe(TfidfVectorizer(), SVC())
texts | none | pipe(CountVectorizer(), LatentDirichletAllocation(2, max_iter=2))
texts | two | GridSearchCV(pipe(TfidfVectorizer(), LogisticRegression()), {'logisticregression__C': [1, 2]}, cv=2)
dicts | two | pipe(DictVectorizer(), LogisticRegression())
rounded,float32 | amount | pipe(StandardScaler(), MinMaxScaler(), PolynomialFeatures(), DecisionTreeRegressor())
numbers | two | pipe(PCA(3), RandomForestClassifier(5))
numbers | two | pipe(PowerTransformer(), QuantileTransformer(n_quantiles=50), HistGradientBoostingClassifier(max_iter=5))
numbers | two | pipe(StandardScaler(), KBinsDiscretizer(), BernoulliNB())
counts | two | pipe(BernoulliRBM(4), LogisticRegression())
"""
WRAPPERS = """
numbers | three | RandomizedSearchCV(LogisticRegression(), {'C': [1, 2]}, cv=2)
numbers | amount | HalvingGridSearchCV(Ridge(), {'alpha': [1, 2]}, cv=2)
numbers | amount | HalvingRandomSearchCV(Ridge(), {'alpha': [1, 2]}, cv=2)
numbers | two | SelfTrainingClassifier(LogisticRegression())
numbers | amount,amounts | TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1)
numbers | amount | TransformedTargetRegressor(Ridge(), transformer=QuantileTransformer(n_quantiles=30, output_distribution='normal'))
numbers | amount | TransformedTargetRegressor(Ridge(), transformer=pipe(PowerTransformer('box-cox'), MinMaxScaler()))
numbers | amounts | TransformedTargetRegressor(Ridge(), transformer=pipe(RobustScaler(), PowerTransformer(), PCA(whiten=True)))
numbers | yes,three | CalibratedClassifierCV(pipe(StandardScaler(), LogisticRegression()), cv=2)
numbers | two,three | CalibratedClassifierCV(RandomForestClassifier(5), method='isotonic', cv=2, ensemble=False)
numbers | three | CalibratedClassifierCV(LinearSVC(), method='isotonic', cv=2)
numbers | two,three | CalibratedClassifierCV(GaussianNB(), method='temperature', cv=2) | since 1.8
numbers | two,three | CalibratedClassifierCV(LinearSVC(), method='temperature', cv=2) | since 1.8
numbers | two | FixedThresholdClassifier(LogisticRegression(), threshold=0.3, pos_label=0) | since 1.5
numbers | two | FixedThresholdClassifier(LinearSVC(), pos_label=0) | since 1.5
numbers | yes | TunedThresholdClassifierCV(RandomForestClassifier(5), cv=2) | since 1.5
"""
COMMITTEES = """
numbers | three | VotingClassifier([('a', LinearSVC()), ('b', 'drop'), ('c', GaussianNB())], weights=[1, 5, 1])
numbers | three | VotingClassifier([('a', LogisticRegression()), ('b', RandomForestClassifier(3))], voting='soft', weights=[2, 1])
numbers | amount | VotingRegressor([('a', Ridge()), ('b', SVR())])
numbers | two,three | StackingClassifier([('a', LinearSVC()), ('b', GaussianNB())], passthrough=True, cv=2)
numbers | labels | StackingClassifier([('a', RandomForestClassifier(3)), ('b', RidgeClassifier())], KNeighborsClassifier(), cv=2)
numbers | amount | StackingRegressor([('a', Ridge()), ('b', BaggingRegressor(n_estimators=2))], cv=2)
numbers | five | BaggingClassifier(KNeighborsClassifier(1), 4, max_samples=6, max_features=3, bootstrap_features=True)
numbers,sparse | three | BaggingClassifier(LinearSVC(), 4)
numbers | two,three | AdaBoostClassifier(n_estimators=5)
numbers | two,three | AdaBoostClassifier(n_estimators=5, algorithm='SAMME') | until 1.5
numbers | amount | AdaBoostRegressor(n_estimators=6)
numbers | two,three,labels | OneVsRestClassifier(LogisticRegression())
numbers | five | OneVsRestClassifier(DecisionTreeClassifier(max_depth=3))
numbers | two,five | OneVsOneClassifier(LinearSVC())
kernel | three | OneVsOneClassifier(SVC(kernel='precomputed'))
numbers | five | OutputCodeClassifier(GaussianNB())
numbers | several | MultiOutputClassifier(LogisticRegression())
numbers | amounts | MultiOutputRegressor(SVR())
numbers,sparse | labels | ClassifierChain(LogisticRegression(), order=[2, 0, 1])
numbers | labels | ClassifierChain(GaussianNB(), chain_method='predict_log_proba') | since 1.5
numbers | amounts | RegressorChain(Ridge(), order=[1, 0])
numbers | three | CalibratedClassifierCV(OneVsRestClassifier(BaggingClassifier(pipe(PCA(2), SVC()), 2)), cv=2)
"""
CASES = rows(PIPELINES + WRAPPERS + COMMITTEES)


@pytest.mark.parametrize(("source", "inputs", "target"), CASES)
def test_composite_matches_sklearn(source, inputs, target):
    check(source, inputs, target)
