"""The fields of Core ML's protobuf messages, from Apple's published format.

An entry is a message's name, and then `field=number:type`, where `*` marks a list. `|` and `^` mark the members of
the oneofs `kind` and `other`. A field without a type is a message whose content is not read. An enum is an int32, and
a map is a list of entries. Long lists of floats are read as their packed bytes.
"""

_LABELS = "^stringClassLabels=100:Strings ^int64ClassLabels=101:Integers"

MODELS = f"""
Model specificationVersion=1:int32 description=2:Description |pipelineClassifier=200:Wrapper
  |pipelineRegressor=201:Wrapper |pipeline=202:Pipeline |glmRegressor=300:Linear |supportVectorRegressor=301:Svr
  |treeEnsembleRegressor=302:Forest |neuralNetworkRegressor=303:Network |bayesianProbitRegressor=304
  |glmClassifier=400:Linear |supportVectorClassifier=401:Svc |treeEnsembleClassifier=402:Forest
  |neuralNetworkClassifier=403:Network |kNearestNeighborsClassifier=404 |neuralNetwork=500:Network
  |itemSimilarityRecommender=501 |mlProgram=502:Program |customModel=555 |linkedModel=556
  |classConfidenceThresholding=560 |oneHotEncoder=600:OneHot |imputer=601:Imputer |featureVectorizer=602:Vectorizer
  |dictVectorizer=603:DictVectorizer |scaler=604:Scaler |categoricalMapping=606:Mapping |normalizer=607:Normalizer
  |arrayFeatureExtractor=609:Extractor |nonMaximumSuppression=610 |identity=900 |textClassifier=2000 |wordTagger=2001
  |visionFeaturePrint=2002 |soundAnalysisPreprocessing=2003 |gazetteer=2004 |wordEmbedding=2005
  |audioFeaturePrint=2006 |serializedModel=3000
Unread
Wrapper pipeline=1:Pipeline
Pipeline models=1:Model* names=2:string*
Description input=1:Feature* output=10:Feature* state=13:Feature* functions=20:FunctionDescription*
  defaultFunctionName=21:string
FunctionDescription name=1:string input=2:Feature* output=3:Feature* state=6:Feature*
Feature name=1:string type=3:FeatureType
FeatureType |int64=1 |double=2 |string=3 |image=4:Image |array=5:Array |dictionary=6 |sequence=7 |state=8
  isOptional=1000:bool
Image width=1:int64 height=2:int64 colorSpace=3:int32 |enumeratedSizes=21:ImageSizes |imageSizeRange=31:ImageRange
ImageSizes sizes=1:ImageSize*
ImageSize width=1:int64 height=2:int64
ImageRange widthRange=1:Range heightRange=2:Range
Range lowerBound=1:int64 upperBound=2:int64
Array shape=1:int64* dataType=2:int32 |enumeratedShapes=21:Shapes |shapeRange=31:Ranges
Shapes shapes=1:Integers*
Ranges sizeRanges=1:Range*
Strings vector=1:string*
Integers vector=1:int64*
Doubles vector=1:double*
Linear weights=1:Doubles* offset=2:double* postEvaluationTransform=3:int32 classEncoding=4:int32 {_LABELS}
Forest treeEnsemble=1:Trees postEvaluationTransform=2:int32 {_LABELS}
Trees nodes=1:Node* numPredictionDimensions=2:int64 basePredictionValue=3:double*
Node treeId=1:int64 nodeId=2:int64 nodeBehavior=3:int32 branchFeatureIndex=10:int64 branchFeatureValue=11:double
  trueChildNodeId=12:int64 falseChildNodeId=13:int64 missingValueTracksTrueChild=14:bool evaluationInfo=20:Entry*
  relativeHitRate=30:double
Entry index=1:int64 value=2:double
Svr kernel=1:Kernel |sparseSupportVectors=2:SparseVectors |denseSupportVectors=3:DenseVectors coefficients=4:Doubles
  rho=5:double
Svc kernel=1:Kernel numberOfSupportVectorsPerClass=2:int32* |sparseSupportVectors=3:SparseVectors
  |denseSupportVectors=4:DenseVectors coefficients=5:Doubles* rho=6:double* probA=7:double* probB=8:double* {_LABELS}
Kernel |linear=1 |rbf=2:Rbf |polynomial=3:Polynomial |sigmoid=4:Sigmoid
Rbf gamma=1:double
Polynomial degree=1:int32 coef0=2:double gamma=3:double
Sigmoid gamma=1:double coef0=2:double
SparseVectors vectors=1:SparseVector*
SparseVector nodes=1:Entry*
DenseVectors vectors=1:Doubles*
Scaler shiftValue=1:double* scaleValue=2:double*
Imputer |imputedDoubleValue=1:double |imputedInt64Value=2:int64 |imputedStringValue=3:string
  |imputedDoubleArray=4:Doubles |imputedInt64Array=5:Integers |imputedStringDictionary=6 |imputedInt64Dictionary=7
  ^replaceDoubleValue=11:double ^replaceInt64Value=12:int64 ^replaceStringValue=13:string
Normalizer normType=1:int32
OneHot ^stringCategories=1:Strings ^int64Categories=2:Integers outputSparse=10:bool handleUnknown=11:int32
Vectorizer inputList=1:Column*
Column inputColumn=1:string inputDimensions=2:int64
DictVectorizer ^stringToIndex=1:Strings ^int64ToIndex=2:Integers
Mapping |stringToInt64Map=1:StringMap |int64ToStringMap=2:IntegerMap ^strValue=101:string ^int64Value=102:int64
StringMap map=1:StringEntry*
StringEntry key=1:string value=2:int64
IntegerMap map=1:IntegerEntry*
IntegerEntry key=1:int64 value=2:string
Extractor extractIndex=1:int64*
"""

PROGRAMS = """
Program functions=2:FunctionEntry*
FunctionEntry key=1:string value=2:Function
Function inputs=1:Named* opset=2:string block_specializations=3:BlockEntry*
BlockEntry key=1:string value=2:Block
Block inputs=1:Named* outputs=2:string* operations=3:Operation*
Operation type=1:string inputs=2:ArgumentEntry* outputs=3:Named* blocks=4:Block* attributes=5:ValueEntry*
ArgumentEntry key=1:string value=2:Argument
Argument arguments=1:Binding*
Binding |name=1:string |value=2:Value
ValueEntry key=1:string value=2:Value
Named name=1:string type=2:ValueType
ValueType |tensor=1:TensorType |list=2 |tuple=3 |dictionary=4 |state=5
TensorType dataType=1:int32 dimensions=3:Dimension*
Dimension |constant=1:Size |unknown=2
Size size=1:int64
Value type=2:ValueType |immediateValue=3:Immediate |blobFileValue=5:Blob
Immediate |tensor=1:Tensor |tuple=2 |list=3:Values |dictionary=4
Values values=1:Value*
Blob fileName=1:string offset=2:int64
Tensor |floats=1:Packed |ints=2:Integers |bools=3:Integers |strings=4:Strings |longInts=5:Integers |doubles=6:Packed
  |bytes=7:Packed
Packed parts=1:bytes*
"""

NETWORKS = f"""
Network layers=1:Layer* preprocessing=2:Preprocessing* arrayInputShapeMapping=5:int32 imageInputShapeMapping=6:int32
  labelProbabilityLayerName=200:string {_LABELS}
Preprocessing featureName=1:string |scaler=10:ImageScaler |meanImage=11:Packed
ImageScaler channelScale=10:float blueBias=20:float greenBias=21:float redBias=22:float grayBias=30:float
Layer name=1:string input=2:string* output=3:string* |convolution=100:Convolution |pooling=120:Pooling
  |activation=130:Activation |innerProduct=140:Dense |embedding=150:Dense |batchnorm=160:Batchnorm |mvn=165:Mvn
  |l2normalize=170:Alpha |softmax=175 |lrn=180:Lrn |crop=190:Crop |padding=200:Padding |upsample=210:Upsample
  |resizeBilinear=211:Resize |cropResize=212 |unary=220:Unary |add=230:Alpha |multiply=231:Alpha |average=240
  |scale=245:Scale |bias=250:Constant |max=260 |min=261 |dot=270 |reduce=280:Reduce |loadConstant=290:Constant
  |reshape=300:Reshape |flatten=301:Mode |permute=310:Integers |concat=320:Concat |split=330:Parts |sequenceRepeat=340
  |reorganizeData=345:Reorganize |slice=350:Slice |simpleRecurrent=400:Rnn |gru=410:Gru |uniDirectionalLSTM=420:Lstm
  |biDirectionalLSTM=430:Lstm |custom=500 |copy=600 |branch=605 |loop=615:Loop |loopBreak=620 |loopContinue=625
  |rangeStatic=635:Count |rangeDynamic=640:Count |clip=660:AlphaBeta |ceil=665 |floor=670 |sign=680 |round=685 |exp2=700
  |sin=710 |cos=715 |tan=720 |asin=730 |acos=735 |atan=740 |sinh=750 |cosh=755 |tanh=760 |asinh=770 |acosh=775
  |atanh=780 |erf=790 |gelu=795:Mode |equal=815:Alpha |notEqual=820:Alpha |lessThan=825:Bound |lessEqual=827:Bound
  |greaterThan=830:Bound |greaterEqual=832:Bound |logicalOr=840 |logicalXor=845 |logicalNot=850 |logicalAnd=855
  |modBroadcastable=865 |minBroadcastable=870 |maxBroadcastable=875 |addBroadcastable=880 |powBroadcastable=885
  |divideBroadcastable=890 |floorDivBroadcastable=895 |multiplyBroadcastable=900 |subtractBroadcastable=905
  |tile=920:Integers |stack=925:Axis |gather=930:Axis |scatter=935:Scatter |gatherND=940 |scatterND=945:Mode
  |softmaxND=950:Axis |gatherAlongAxis=952:Axis |scatterAlongAxis=954 |reverse=960:Integers |reverseSeq=965
  |splitND=975:Split |concatND=980:ConcatND |transpose=985:Integers |sliceStatic=995:Slices |sliceDynamic=1000:Slices
  |slidingWindows=1005 |topK=1015:TopK |argMin=1020:Arg |argMax=1025:Arg |embeddingND=1040:Embedding
  |batchedMatmul=1045:Matmul |getShape=1065 |loadConstantND=1070:Constant |fillLike=1080:Fill |fillStatic=1085:Fill
  |fillDynamic=1090:Fill |broadcastToLike=1100 |broadcastToStatic=1105:Integers |broadcastToDynamic=1110
  |squeeze=1120:Squeeze |expandDims=1125:Integers |flattenTo2D=1130:Axis |reshapeLike=1135 |reshapeStatic=1140:Integers
  |reshapeDynamic=1145 |rankPreservingReshape=1150:Integers |constantPad=1155:ConstantPad |randomNormalLike=1170
  |randomNormalStatic=1175 |randomNormalDynamic=1180 |randomUniformLike=1190 |randomUniformStatic=1195
  |randomUniformDynamic=1200 |randomBernoulliLike=1210 |randomBernoulliStatic=1215 |randomBernoulliDynamic=1220
  |categoricalDistribution=1230 |reduceL1=1250:Reduction |reduceL2=1255:Reduction |reduceMax=1260:Reduction
  |reduceMin=1265:Reduction |reduceSum=1270:Reduction |reduceProd=1275:Reduction |reduceMean=1280:Reduction
  |reduceLogSum=1285:Reduction |reduceSumSquare=1290:Reduction |reduceLogSumExp=1295:Reduction |whereNonZero=1313
  |matrixBandPart=1315:Band |lowerTriangular=1320 |upperTriangular=1325 |whereBroadcastable=1330
  |layerNormalization=1350:LayerNorm |NonMaximumSuppression=1400 |oneHot=1450:OneHotLayer |cumSum=1455:CumSum
  |clampedReLU=1460:AlphaBeta |argSort=1461 |pooling3d=1465:Pooling3d |globalPooling3d=1466:Mode |sliceBySize=1470
  |convolution3d=1471:Convolution3d
Weights floatValue=1:bytes* float16Value=2:bytes rawValue=30:bytes int8RawValue=31:bytes quantization=40:Quantization
  isUpdatable=50:bool
Quantization numberOfBits=1:int64 |linear=101:Affine |table=102:Packed
Affine scale=1:float* bias=2:float*
Alpha alpha=1:float
AlphaBeta alpha=1:float beta=2:float
Bound alpha=2:float
Mode mode=1:int32
Axis axis=1:int64
Parts parts=1:int64
Activation |linear=5:AlphaBeta |ReLU=10 |leakyReLU=15:Alpha |thresholdedReLU=20:Alpha |PReLU=25:Slopes |tanh=30
  |scaledTanh=31:AlphaBeta |sigmoid=40 |sigmoidHard=41:AlphaBeta |ELU=50:Alpha |softsign=60 |softplus=70
  |parametricSoftplus=71:Slopes
Slopes alpha=1:Weights beta=2:Weights
Borders borderAmounts=10:Edges*
Edges start=1:int64 end=2:int64
Valid paddingAmounts=1:Borders
Complete paddingAmounts=10:int64*
Convolution outputChannels=1:int64 kernelChannels=2:int64 nGroups=10:int64 kernelSize=20:int64* stride=30:int64*
  dilationFactor=40:int64* |valid=50:Valid |same=51:Mode isDeconvolution=60:bool hasBias=70:bool weights=90:Weights
  bias=91:Weights outputShape=100:int64*
Pooling type=1:int32 kernelSize=10:int64* stride=20:int64* |valid=30:Valid |same=31:Mode |includeLastPixel=32:Complete
  avgPoolExcludePadding=50:bool globalPooling=60:bool
Convolution3d outputChannels=1:int32 inputChannels=2:int32 nGroups=10:int32 kernelDepth=20:int32 kernelHeight=21:int32
  kernelWidth=22:int32 strideDepth=31:int32 strideHeight=32:int32 strideWidth=33:int32 dilationDepth=40:int32
  dilationHeight=41:int32 dilationWidth=42:int32 hasBias=50:bool weights=60:Weights bias=61:Weights
  paddingType=70:int32 front=80:int32 back=81:int32 top=82:int32 bottom=83:int32 left=84:int32 right=85:int32
  isDeconvolution=86:bool outputShape=87:int64*
Pooling3d type=1:int32 kernelDepth=2:int32 kernelHeight=3:int32 kernelWidth=4:int32 strideDepth=5:int32
  strideHeight=6:int32 strideWidth=7:int32 front=8:int32 back=9:int32 top=10:int32 bottom=11:int32 left=12:int32
  right=13:int32 countExcludePadding=14:bool paddingType=15:int32
OneHotLayer size=1:int64 axis=2:int64 onValue=3:float offValue=4:float
Dense inputs=1:int64 outputs=2:int64 hasBias=10:bool weights=20:Weights bias=21:Weights int8DynamicQuantize=22:bool
Embedding inputs=1:int64 outputs=2:int64 hasBias=3:bool weights=20:Weights bias=21:Weights
Matmul transposeA=1:bool transposeB=2:bool inputs=5:int64 outputs=6:int64 hasBias=7:bool weights=8:Weights
  bias=9:Weights int8DynamicQuantize=10:bool
Batchnorm channels=1:int64 computeMeanVar=5:bool instanceNormalization=6:bool epsilon=10:float gamma=15:Weights
  beta=16:Weights mean=17:Weights variance=18:Weights
Mvn acrossChannels=1:bool normalizeVariance=2:bool epsilon=3:float
Lrn alpha=1:float beta=2:float localSize=3:int64 k=4:float
LayerNorm normalizedShape=1:int64* eps=2:float gamma=3:Weights beta=4:Weights
Crop cropAmounts=1:Borders offset=5:int64*
Padding |constant=1:Alpha |reflect=2 |replicate=3 paddingAmounts=10:Borders
ConstantPad value=1:float padAmounts=2:int64* padToGivenOutputSizeMode=3:bool
Upsample scalingFactor=1:int64* mode=5:int32 linearUpsampleMode=6:int32 fractionalScalingFactor=7:float*
Resize targetSize=1:int64* mode=2:Mode
Unary type=1:int32 alpha=2:float epsilon=3:float shift=4:float scale=5:float
Scale shapeScale=1:int64* scale=2:Weights hasBias=3:bool shapeBias=4:int64* bias=5:Weights
Constant shape=1:int64* data=2:Weights
Reduce mode=1:int32 epsilon=2:float axis=3:int32
Reduction axes=1:int64* keepDims=2:bool reduceAll=3:bool
Reshape targetShape=1:int64* mode=2:int32
Concat sequenceConcat=100:bool
ConcatND axis=1:int64 interleave=2:bool
Reorganize mode=1:int32 blockSize=2:int64
Slice startIndex=1:int64 endIndex=2:int64 stride=3:int64 axis=4:int32
Slices beginIds=1:int64* beginMasks=2:bool* endIds=3:int64* endMasks=4:bool* strides=5:int64* squeezeMasks=6:bool*
Split axis=1:int64 numSplits=2:int64 splitSizes=3:int64*
Scatter axis=1:int64 mode=2:int32
Count endValue=1:float startValue=2:float stepSizeValue=3:float
TopK axis=1:int64 K=2:int64 useBottomK=3:bool
Arg axis=1:int64 removeDim=2:bool
Fill value=1:float targetShape=2:int64*
Squeeze axes=1:int64* squeezeAll=2:bool
Band numLower=1:int64 numUpper=2:int64
CumSum axis=1:int64 excludeFinalSum=2:bool reverse=3:bool
Loop maxLoopIterations=1:int64 conditionVar=2:string conditionNetwork=3:Network bodyNetwork=4:Network
Rnn inputs=1:int64 outputs=2:int64 activation=10:Activation sequenceOutput=15:bool hasBias=20:bool weights=30:Weights
  recursion=31:Weights bias=32:Weights reverseInput=100:bool
Gru inputs=1:int64 outputs=2:int64 activations=10:Activation* sequenceOutput=15:bool hasBias=20:bool
  updateWeights=30:Weights resetWeights=31:Weights outputWeights=32:Weights updateRecursion=50:Weights
  resetRecursion=51:Weights outputRecursion=52:Weights updateBias=70:Weights resetBias=71:Weights
  outputBias=72:Weights reverseInput=100:bool
Lstm inputs=1:int64 outputs=2:int64 activations=10:Activation* backwardActivations=11:Activation*
  params=15:LstmOptions weightParams=20:LstmWeights* reverseInput=100:bool
LstmOptions sequenceOutput=10:bool hasBias=20:bool forgetBias=30:bool hasPeepholeVectors=40:bool
  coupledInputAndForgetGate=50:bool cellClipThreshold=60:float
LstmWeights inputWeights=1:Weights forgetWeights=2:Weights blockWeights=3:Weights outputWeights=4:Weights
  inputRecursion=20:Weights forgetRecursion=21:Weights blockRecursion=22:Weights outputRecursion=23:Weights
  inputBias=40:Weights forgetBias=41:Weights blockBias=42:Weights outputBias=43:Weights inputPeephole=60:Weights
  forgetPeephole=61:Weights outputPeephole=62:Weights
"""
