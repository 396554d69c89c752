"""The table of pipelines, and what fits and scores them in Spark."""

import json

import numpy as np
import pyarrow.parquet as pq
from pyspark.ml import Pipeline, PipelineModel, clustering, evaluation, fpm, recommendation, tuning
from pyspark.ml import classification as cl
from pyspark.ml import feature as ft
from pyspark.ml import regression as rg
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vector, Vectors
from pyspark.sql import SparkSession

INF = float("inf")
ARITHMETIC = """a + b * 2 - 1 AS c1, a / nullif(k, 0) c2, n % 3 c3, pmod(n, 3) c4, n DIV 2 c5, -a c6, n * 2 + 1 c7,
    abs(a) c8, log(a) c9, log10(b) c10, log2(b) c11, log(3, b) c12, log1p(a) c13, exp(a) c14, sqrt(abs(b)) c15,
    pow(abs(a), b) c16,
    floor(b) c17, ceil(b) c18, round(b) c19, round(b, 1) c20, sign(a) c21, greatest(a, b, nulls) c22,
    least(nulls, 0) c23, sin(a) + cos(b) + tanh(a) c24, b % 1.5 c25, single * 2 c26, single + a c27, expm1(a) c28,
    round(a * 0.5, 2) c29, n / 2 c30, try_divide(a, k) c31, single + 0.1 c32, n * 0.5D c33"""
LOGIC = """CASE WHEN a > 0 THEN log(a + 1) WHEN b > 0 THEN 2 ELSE b / 2 END AS c1, CASE shop WHEN 'p' THEN 1 END c2,
    if(nulls > 0, 1, 0) c3, coalesce(nulls, a) c4, nulls IS NULL c5, new_shop IS NOT NULL c6, shop IN ('p', 'q') c7,
    a BETWEEN 0 AND 1 c8, NOT (nulls > 0) c9, nulls > 0 OR a > 0 c10, nulls > 0 AND a > 0 c11, cast(b AS int) c12,
    cast(flag AS double) c13, cast(n AS string) c14, nvl(new_shop, 'none') c15, concat(shop, '-', new_shop) c16,
    lower(text) c17, shop <> 'p' c18, nulls <=> a c19, n NOT IN (1, 2) c20, shop || 'x' c21, text LIKE '%fo_%' c22,
    length(shop) c23, upper(new_shop) c24, CASE WHEN flag THEN 'y' ELSE shop END c25, cast(a AS float) c26,
    cast(k AS boolean) c27, isnull(nulls) c28, holes + 1 c29, double(n) c30, a = 0 c31, cast(holes AS string) c32"""


def session(master="local[1]"):
    settings = {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1", "ui.enabled": "false"}
    settings |= {"sql.shuffle.partitions": "1", "ui.showConsoleProgress": "false", "log.level": "OFF"}
    settings |= {"driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC", "executor.memory": "512m"}
    settings |= {"executor.extraJavaOptions": settings["driver.extraJavaOptions"], "sql.codegen.wholeStage": "false"}
    builder = SparkSession.builder.master(master)
    for key, value in settings.items():
        builder = builder.config(f"spark.{key}", value)
    return builder.getOrCreate()


def frame(spark, table, path):
    pq.write_table(table.append_column("row", [np.arange(len(table))]), path)
    found = spark.read.parquet(str(path))
    return found.withColumns({name: array_to_vector(name) for name in ("vector", "counts")}).cache()


def join(*names, into="features", **more):
    return ft.VectorAssembler(inputCols=list(names), outputCol=into, **more)


def index(name="shop", into="index", **more):
    return ft.StringIndexer(inputCol=name, outputCol=into, **more)


def sql(items):
    return ft.SQLTransformer(statement=f"SELECT {items} FROM __THIS__")


def glm(family, label="amount", **more):
    return [rg.GeneralizedLinearRegression(family=family, labelCol=label, featuresCol="counts", maxIter=2, **more)]


def pipelines():
    """Each is a list of stages, or one stage that is saved alone."""
    v, out = {"inputCol": "vector", "outputCol": "out"}, {"outputCol": "out"}
    on, few = {"featuresCol": "vector"}, {"featuresCol": "vector", "maxIter": 3}
    counts, amount = {"featuresCol": "counts"}, {"labelCol": "amount"}
    words, tokens = ft.Tokenizer(inputCol="text", outputCol="tokens"), {"inputCol": "tokens", "outputCol": "out"}
    hot, text = ft.OneHotEncoder(inputCol="index", outputCol="hot"), {"inputCol": "text", "outputCol": "out"}
    small, tuned = {"maxDepth": 3, "seed": 1}, cl.LogisticRegression(**few)
    search = {"estimator": tuned, "estimatorParamMaps": [{tuned.regParam: 0.1}], "seed": 1}
    search["evaluator"] = evaluation.BinaryClassificationEvaluator()
    terms = ft.CountVectorizer(inputCol="tokens", outputCol="terms")
    found = {
        "churn": [
            index("answer", "target"),
            index("new_shop", handleInvalid="keep"),
            hot,
            join("a", "b", "hot"),
            cl.LogisticRegression(labelCol="target", maxIter=3),
        ],
        "indexers": [
            ft.StringIndexer(
                inputCols=["new_shop", "new_k", "new_n", "gaps", "holes"],
                outputCols=list("uvwxy"),
                handleInvalid="keep",
            )
        ],
        "indexer_skip": [index("new_shop", handleInvalid="skip"), hot, join("gaps", "hot", handleInvalid="skip")],
        "index_to_string": [index("new_shop", handleInvalid="keep"), ft.IndexToString(inputCol="index", **out)],
        "named_prediction": [
            cl.LogisticRegression(**few),
            ft.IndexToString(inputCol="prediction", labels=["no", "yes"], **out),
        ],
        "one_hot_keep": [ft.OneHotEncoder(inputCols=["new_k", "k"], outputCols=["u", "v"], handleInvalid="keep")],
        "one_hot_whole": [ft.OneHotEncoder(inputCol="new_k", dropLast=False, handleInvalid="keep", **out)],
        "assembler_keep": [
            ft.VectorSizeHint(inputCol="vector", size=4),
            join("gaps", "vector", "n", "flag", "single", handleInvalid="keep"),
        ],
        "slicer": [
            index(),
            hot,
            join("a", "hot", "vector"),
            ft.VectorSlicer(inputCol="features", indices=[7, 2], names=["a", "hot_p", "vector_1"], **out),
        ],
        "vector_indexer_keep": [
            join("a", "new_k", "new_n"),
            ft.VectorIndexer(inputCol="features", maxCategories=9, handleInvalid="keep", **out),
        ],
        "vector_indexer_skip": [
            join("a", "new_k"),
            ft.VectorIndexer(inputCol="features", maxCategories=9, handleInvalid="skip", **out),
        ],
        "standard": ft.StandardScaler(withMean=True, **v),
        "standard_sparse": [index(), hot, join("a", "hot"), ft.StandardScaler(inputCol="features", **out)],
        "min_max": ft.MinMaxScaler(min=-1, max=3, **v),
        "max_abs": ft.MaxAbsScaler(**v),
        "robust": ft.RobustScaler(withCentering=True, **v),
        "normalizer_1": ft.Normalizer(p=1, **v),
        "normalizer_3": ft.Normalizer(p=3, **v),
        "normalizer_inf": ft.Normalizer(p=INF, **v),
        "normalizer_terms": [words, terms, ft.Normalizer(inputCol="terms", **out)],
        "binarizer": ft.Binarizer(inputCols=["gaps", "vector"], outputCols=["u", "v"], thresholds=[0.5, -0.5]),
        "bucketizer": ft.Bucketizer(
            inputCols=["gaps", "a", "k"],
            outputCols=list("uvw"),
            handleInvalid="keep",
            splitsArray=[[-INF, 0, 2, INF], [-INF, 0, 0.5, INF], [0, 1, 3]],
        ),
        "quantiles_skip": ft.QuantileDiscretizer(inputCol="gaps", numBuckets=50, handleInvalid="skip", **out),
        "imputer": ft.Imputer(inputCols=["gaps", "nulls", "single", "holes"], outputCols=list("uvwx")),
        "imputer_value": ft.Imputer(inputCols=["n", "k"], outputCols=["u", "v"], missingValue=2),
        "pca": ft.PCA(k=2, **v),
        "dct": ft.DCT(**v),
        "dct_inverse": ft.DCT(inverse=True, **v),
        "polynomial": ft.PolynomialExpansion(degree=3, **v),
        "product": ft.ElementwiseProduct(scalingVec=Vectors.sparse(4, {0: 2.0, 2: -1.0}), **v),
        "interaction": [
            index(),
            hot,
            ft.Bucketizer(inputCol="a", outputCol="q", splits=[-INF, 0, 1, INF]),
            join("b", "q"),
            ft.Interaction(inputCols=["hot", "features", "n", "index"], **out),
        ],
        "interaction_names": [
            index(),
            join("a", "b"),
            ft.Interaction(inputCols=["features", "index"], outputCol="x"),
            ft.VectorSlicer(inputCol="x", names=["features_b:index_q"], **out),
        ],
        "chi_squared": ft.ChiSqSelector(numTopFeatures=2, **counts, **out),
        "univariate": ft.UnivariateFeatureSelector(**counts, **out)
        .setFeatureType("continuous")
        .setLabelType("categorical")
        .setSelectionThreshold(2),
        "variance": ft.VarianceThresholdSelector(**on, **out),
        "formula": [
            ft.RFormula(formula="answer ~ a + shop + a:shop + vector", labelCol="y"),
            cl.LogisticRegression(labelCol="y", maxIter=3),
        ],
        "formula_skip": ft.RFormula(
            formula="amount ~ new_shop + flag + shop:answer - 1", labelCol="y", handleInvalid="skip"
        ),
        "projection_hash": ft.BucketedRandomProjectionLSH(bucketLength=0.7, numHashTables=3, seed=1, **v),
        "min_hash": ft.MinHashLSH(inputCol="counts", numHashTables=3, seed=1, **out),
        "min_hash_terms": [
            ft.HashingTF(inputCol="words", outputCol="terms"),
            ft.MinHashLSH(inputCol="terms", numHashTables=2, seed=1, **out),
        ],
        "tokenizer": ft.Tokenizer(**text),
        "regex_default": ft.RegexTokenizer(**text),
        "regex_non_word": ft.RegexTokenizer(pattern=r"\W", minTokenLength=2, **text),
        "regex_found": ft.RegexTokenizer(pattern=r"(\p{L}+)|\d+", gaps=False, toLowercase=False, **text),
        "regex_commas": ft.RegexTokenizer(pattern=r"\s*,\s*", **text),
        "regex_long": ft.RegexTokenizer(minTokenLength=3, **text),
        "regex_empty": [
            ft.RegexTokenizer(inputCol="text", outputCol="tokens", pattern="[ ,]+", minTokenLength=0),
            ft.HashingTF(numFeatures=16, **tokens),
        ],
        "stop_words": ft.StopWordsRemover(inputCol="words", **out),
        "stop_words_cased": ft.StopWordsRemover(
            inputCols=["words"], outputCols=["out"], stopWords=["The", "brown"], caseSensitive=True
        ),
        "ngrams": [words, ft.NGram(n=3, **tokens)],
        "count_share": [words, ft.CountVectorizer(minTF=0.25, vocabSize=8, **tokens)],
        "count_binary": [words, ft.CountVectorizer(minTF=2, binary=True, **tokens)],
        "tf_idf": [
            words,
            ft.HashingTF(inputCol="tokens", outputCol="terms", numFeatures=37),
            ft.IDF(inputCol="terms", minDocFreq=30, **out),
        ],
        "hashing_binary": [words, ft.HashingTF(numFeatures=8, binary=True, **tokens)],
        "feature_hasher": ft.FeatureHasher(
            inputCols=["a", "new_shop", "flag", "n", "k", "nulls", "holes"],
            categoricalCols=["n", "k", "holes"],
            numFeatures=13,
            **out,
        ),
        "word2vec": [words, ft.Word2Vec(vectorSize=3, minCount=1, seed=1, **tokens)],
        "sql_arithmetic": sql(f"*, {ARITHMETIC}"),
        "sql_logic": sql(f"*, {LOGIC}"),
        "sql_narrow": [
            sql("row, A + 1 AS a, a AS old, vector, shop, log(amount) AS label"),
            index(),
            join("a", "old", "vector", "index"),
            rg.LinearRegression(),
        ],
        "scaled_logistic": [
            ft.Imputer(inputCols=["gaps", "nulls"], outputCols=["u", "v"]),
            index(),
            hot,
            join("u", "v", "hot", "a", into="raw"),
            ft.StandardScaler(inputCol="raw", outputCol="features", withMean=True),
            cl.LogisticRegression(maxIter=3),
        ],
        "scaled_lasso": [
            ft.PolynomialExpansion(degree=3, **v),
            ft.MinMaxScaler(min=-1, max=3, inputCol="out", outputCol="features"),
            cl.LogisticRegression(regParam=0.12, elasticNetParam=1, maxIter=15),
        ],
        "scaled_far": [
            sql("*, a + 1e9 AS far"),
            join("far", "b", into="raw"),
            ft.StandardScaler(inputCol="raw", outputCol="features", withMean=True),
            rg.LinearRegression(**amount),
        ],
        "linear": rg.LinearRegression(**on, **amount),
        "huber": rg.LinearRegression(loss="huber", **few, **amount),
        "logistic_threshold": cl.LogisticRegression(threshold=0.8, **few),
        "logistic_thresholds": cl.LogisticRegression(thresholds=[0.7, 0.2], rawPredictionCol="", **few),
        "multinomial": cl.LogisticRegression(labelCol="grade", thresholds=[0.5, 0.2, 0.3], **few),
        "multinomial_sparse": cl.LogisticRegression(labelCol="grade", regParam=0.2, elasticNetParam=1, **few),
        "svc": cl.LinearSVC(threshold=0.3, **few),
        "glm_offset": glm("poisson", offsetCol="a", linkPredictionCol="eta"),
        "glm_tweedie": glm("tweedie", variancePower=1.5),
        "glm_power": glm("tweedie", variancePower=1.2, linkPower=0.3),
        "glm_gamma": glm("Gamma"),
        "glm_gaussian": glm("gaussian"),
        "glm_log": glm("gaussian", link="log"),
        "glm_sqrt": glm("poisson", link="sqrt"),
        **{f"glm_{link}": glm("binomial", "label", link=link) for link in ("logit", "probit", "cloglog")},
        "tree": [
            index("new_shop", handleInvalid="keep"),
            join("a", "index"),
            cl.DecisionTreeClassifier(labelCol="grade", leafCol="leaf", **small),
        ],
        "tree_unseen": [
            join("new_k", "new_n"),
            ft.VectorIndexer(inputCol="features", outputCol="x", handleInvalid="keep"),
            rg.DecisionTreeRegressor(featuresCol="x", varianceCol="variance", leafCol="leaf", **amount),
        ],
        "stump": cl.DecisionTreeClassifier(maxDepth=0, **on),
        "forest": [
            index(),
            hot,
            join("a", "hot"),
            cl.RandomForestClassifier(numTrees=3, labelCol="grade", leafCol="leaf", **small).setThresholds(
                [0.3, 0.1, 0.6]
            ),
        ],
        "forest_regressor": rg.RandomForestRegressor(numTrees=3, **on, **amount, **small),
        "boosted": cl.GBTClassifier(**few, **small),
        "boosted_regressor": rg.GBTRegressor(leafCol="leaf", **few, **amount, **small),
        "bayes": [
            words,
            ft.StopWordsRemover(inputCol="tokens", outputCol="kept"),
            ft.CountVectorizer(inputCol="kept", outputCol="features"),
            cl.NaiveBayes(),
        ],
        "bayes_bernoulli": [
            ft.Binarizer(inputCol="counts", outputCol="features"),
            cl.NaiveBayes(modelType="bernoulli"),
        ],
        "bayes_complement": cl.NaiveBayes(modelType="complement", labelCol="grade", **counts),
        "bayes_gaussian": cl.NaiveBayes(modelType="gaussian", labelCol="grade", **counts),
        "perceptron": cl.MultilayerPerceptronClassifier(layers=[4, 5, 2, 3], labelCol="grade", seed=1, **few),
        "fm": cl.FMClassifier(factorSize=2, stepSize=0.1, seed=1, **few),
        "fm_regressor": [
            index(),
            hot,
            join("a", "hot"),
            rg.FMRegressor(factorSize=2, stepSize=0.1, maxIter=3, seed=1, **amount),
        ],
        "one_vs_rest": cl.OneVsRest(classifier=cl.LogisticRegression(maxIter=2), labelCol="grade", **on),
        "isotonic": rg.IsotonicRegression(featuresCol="a", **amount),
        "antitonic": rg.IsotonicRegression(featureIndex=2, isotonic=False, **on, **amount),
        "survival": rg.AFTSurvivalRegression(
            censorCol="label", quantilesCol="quantiles", maxIter=3, **counts, **amount
        ),
        "k_means": clustering.KMeans(k=3, seed=1, **few),
        "k_means_cosine": clustering.KMeans(k=3, seed=1, distanceMeasure="cosine", **few),
        "bisecting": clustering.BisectingKMeans(k=5, seed=1, **few),
        "bisecting_cosine": clustering.BisectingKMeans(k=3, seed=1, distanceMeasure="cosine", **few),
        "mixture": clustering.GaussianMixture(k=3, seed=1, maxIter=3, **counts),
        **{
            f"als_{cold}": recommendation.ALS(
                userCol="new_n",
                itemCol="new_k",
                ratingCol="amount",
                rank=2,
                maxIter=1,
                seed=1,
                numUserBlocks=1,
                numItemBlocks=1,
                coldStartStrategy=cold,
            )
            for cold in ("nan", "drop")
        },
        "cross_validated": tuning.CrossValidator(numFolds=2, **search),
        "nested": [
            Pipeline(stages=[ft.Normalizer(**v), join("out", "a")]),
            ft.PCA(k=2, inputCol="features", outputCol="x"),
        ],
        "split_validated": [tuning.TrainValidationSplit(**search)],
        "refused_lda": clustering.LDA(k=2, maxIter=1, **counts),
        "refused_distributed_lda": clustering.LDA(k=2, maxIter=1, optimizer="em", **counts),
        "refused_fp_growth": [sql("*, array(shop) AS items"), fpm.FPGrowth()],
    }
    if hasattr(ft, "TargetEncoder"):
        found["target_binary"] = ft.TargetEncoder(
            inputCols=["new_k", "k"], outputCols=["u", "v"], handleInvalid="keep", smoothing=5
        )
        found["target_continuous"] = [
            sql("*, abs(holes) AS h"),
            ft.TargetEncoder(inputCol="h", targetType="continuous", smoothing=2, **amount, **out),
        ]
    return found


def fitted(stages, rows):
    estimator = Pipeline(stages=stages) if isinstance(stages, list) else stages
    return estimator.fit(rows) if hasattr(estimator, "fit") else estimator


def plain(value):
    if isinstance(value, list):
        return [item[0].item() if isinstance(item, Vector) else item for item in value]
    return value.toArray().tolist() if isinstance(value, Vector) else value


def scores(model, rows):
    """The columns that the last stage adds, as JSON. `row` tells which rows are left."""
    while isinstance(model, PipelineModel):
        *earlier, model = model.stages
        rows = PipelineModel(earlier).transform(rows)
    scored = model.transform(rows)
    names = ["row", *(name for name in scored.columns if name not in rows.columns)]
    found = scored.select(names).collect()
    return json.dumps({name: [plain(row[name]) for row in found] for name in names}, default=float)
