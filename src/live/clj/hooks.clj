(ns clj-mcp.hooks
  "Has methods of the JDK, of Clojure and of Java libraries tell a listener that they run. For that the test JVM becomes
  its own Java agent, which needs no option on its command line. It takes Java 9 and Clojure 1.10."
  (:import (clojure.asm ClassReader ClassVisitor ClassWriter MethodVisitor Opcodes)
           (java.io File FileOutputStream)
           (java.lang.invoke MethodHandles$Lookup MethodType)
           (java.lang.reflect AccessibleObject Constructor Method)
           (java.util.function ObjIntConsumer)
           (java.util.zip ZipEntry ZipOutputStream)))

;;; The JDK's private members

(def ^:private lookup
  "This opens single members to us. Opening a module would open it to the tests too, and could change a verdict."
  (delay (let [factory (.invoke (.getMethod (Class/forName "sun.reflect.ReflectionFactory") "getReflectionFactory" nil) nil nil)
               ^Constructor plain (apply max-key #(.getParameterCount ^Constructor %) (.getDeclaredConstructors MethodHandles$Lookup))
               ^Constructor open (.newConstructorForSerialization factory MethodHandles$Lookup plain)
               trusted (concat [Object] (repeat (- (.getParameterCount plain) 2) nil) [(int -1)])]
           (.newInstance open (object-array trusted)))))

(def ^:private accessibility
  (delay (.findSetter ^MethodHandles$Lookup @lookup AccessibleObject "override" Boolean/TYPE)))

(defn own-method
  "A function that calls this class's method of no arguments on an object, whatever a subclass has put in its place."
  [^Class type name]
  (let [result (.getReturnType (.getMethod type name nil))
        method (.findSpecial ^MethodHandles$Lookup @lookup type name (MethodType/methodType result) type)]
    #(.invokeWithArguments method ^java.util.List (vector %))))

(defn private-method
  "A function that takes the method's object, or nil, and its arguments."
  [class-name name]
  (let [^Method method (first (filter #(= name (.getName ^Method %)) (.getDeclaredMethods (Class/forName class-name))))]
    (.invokeWithArguments ^java.lang.invoke.MethodHandle @accessibility ^java.util.List (vector method true))
    (fn [object & arguments] (.invoke method object (object-array arguments)))))

;;; Listeners

(def ^:private holder "The class that has the listeners as its fields, where the JDK's classes can find them." "cljmcp/Hooks")
(def ^:private listener-type "Ljava/util/function/ObjIntConsumer;")
(def ^:private topics [:seen :read :written :opened :initialised :set :changed])
(def ^:private installed (atom nil))

(defn- field-name [topic]
  (munge (name topic)))

(defn- holder-bytes []
  (let [writer (doto (ClassWriter. ClassWriter/COMPUTE_MAXS) (.visit Opcodes/V1_5 Opcodes/ACC_PUBLIC holder nil "java/lang/Object" nil))
        access (bit-or Opcodes/ACC_PUBLIC Opcodes/ACC_STATIC)]
    (doseq [topic topics] (.visitField writer (bit-or access Opcodes/ACC_VOLATILE) (field-name topic) listener-type nil nil))
    (.visitField writer access "agent" "Ljava/lang/Object;" nil nil)
    (doto (.visitMethod writer access "agentmain" "(Ljava/lang/String;Ljava/lang/instrument/Instrumentation;)V" nil nil)
      (.visitVarInsn Opcodes/ALOAD 1)
      (.visitFieldInsn Opcodes/PUTSTATIC holder "agent" "Ljava/lang/Object;")
      (.visitInsn Opcodes/RETURN)
      (.visitMaxs 0 0))
    (.toByteArray writer)))

(defn installed? []
  (:is-whole @installed false))

(defn listen
  "`listener` gets a hook's subject and flags, on the thread that runs the method. With nil, nobody listens."
  [topic listener]
  (when-let [^Class type (:holder @installed)]
    (.set (.getField type (field-name topic)) nil
          (reify ObjIntConsumer
            (accept [_ subject flags] (when listener (try (listener subject flags) (catch Throwable _))))))))

;;; Rewriting classes

(def ^:private asm-version
  "The latest that Clojure's copy of ASM has."
  (int (apply max (for [^java.lang.reflect.Field field (.getFields Opcodes) :when (.startsWith (.getName field) "ASM")] (.get field nil)))))

(defn- hooked
  "The subject is the local in slot :subject, or else `class-name`. The call has no branch, so stack maps stay true."
  [^MethodVisitor method class-name {:keys [topic subject flags at-end?]}]
  (let [call (fn []
               (.visitFieldInsn method Opcodes/GETSTATIC holder (field-name topic) listener-type)
               (if subject (.visitVarInsn method Opcodes/ALOAD (int subject)) (.visitLdcInsn method class-name))
               (if flags (.visitVarInsn method Opcodes/ILOAD (int flags)) (.visitInsn method Opcodes/ICONST_0))
               (.visitMethodInsn method Opcodes/INVOKEINTERFACE "java/util/function/ObjIntConsumer" "accept" "(Ljava/lang/Object;I)V" true))]
    (proxy [MethodVisitor] [asm-version method]
      (visitCode [] (when-not at-end? (call)))
      (visitInsn [code] (when (and at-end? (== Opcodes/RETURN code)) (call)) (.visitInsn method code))
      (visitMaxs [stack locals] (.visitMaxs method (+ 3 (int stack)) locals)))))

(defn- rewritten
  "Gives nil if `hook-of` gives no hook for any method's name and access flags."
  [^bytes original class-name hook-of]
  ;; Clojure's copy of ASM refuses a version that it does not know, although it can copy what we leave alone.
  (let [with-version (fn [^bytes class version] (doto class (aset 7 (byte version))))
        reader (ClassReader. ^bytes (with-version (aclone original) (min 52 (aget original 7))))
        writer (ClassWriter. reader 0)
        found? (volatile! false)]
    (.accept reader
             (proxy [ClassVisitor] [asm-version writer]
               (visitMethod [access name descriptor signature exceptions]
                 (let [method (.visitMethod writer access name descriptor signature exceptions)]
                   (if-let [hook (hook-of name access)]
                     (do (vreset! found? true) (hooked method class-name hook))
                     method))))
             0)
    (when @found? (with-version (.toByteArray writer) (aget original 7)))))

(defn- agent-jar
  "It stays for good, since it joins the classpath."
  [folder]
  (let [jar (File. (str folder) "test-agent.jar")]
    (when-not (.exists jar)
      (let [draft (File/createTempFile "test-agent" nil (.getParentFile jar))]
        (with-open [out (ZipOutputStream. (FileOutputStream. draft))]
          (.putNextEntry out (ZipEntry. "META-INF/MANIFEST.MF"))
          (.write out (.getBytes "Launcher-Agent-Class: cljmcp.Hooks\nCan-Retransform-Classes: true\n")))
        (.renameTo draft jar)))
    (str jar)))

(defn initialised? [type]
  ((:initialised? @installed) type))

(defn install
  "`hooks-of` takes a class's loader, name and bytes, and may give a function for `rewritten`. The classes of these
  `names` are rewritten even if they are loaded already. `missed` is told of any other that is, or that cannot be."
  [folder names hooks-of missed]
  (try
    (let [of-internals #(private-method "jdk.internal.misc.Unsafe" %)
          internals ((of-internals "getUnsafe") nil)
          waits? (of-internals "shouldBeInitialized")
          ^bytes code (holder-bytes)
          ^Class type ((of-internals "defineClass") internals nil code (int 0) (int (alength code)) nil nil)
          transform (fn [loader ^String name code]
                      (when-let [hook-of (and name (hooks-of loader name code))]
                        (try (or (rewritten code name hook-of) (do (missed loader name) nil))
                             (catch Throwable _
                               (if (names name) (swap! installed assoc :is-whole false) (missed loader name))
                               nil))))]
      ;; An older ASM would spoil calls of interfaces' static methods.
      (.getField Opcodes "ASM6")
      (reset! installed {:holder type :initialised? #(not (.booleanValue ^Boolean (waits? internals %)))})
      (run! #(listen % nil) topics)
      ((private-method "sun.instrument.InstrumentationImpl" "loadAgent") nil (agent-jar folder))
      ;; A class that the transformer needs must not be the one that it is called for.
      (transform nil "" code)
      (swap! installed assoc :is-whole true)
      ;; A Java that is cut down may lack these classes, so they are compiled only here.
      ((eval '(fn [^java.lang.instrument.Instrumentation agent transform choose]
                (.addTransformer agent (reify java.lang.instrument.ClassFileTransformer
                                         (transform [_ loader name _ _ code] (transform loader name code)))
                                 true)
                (.retransformClasses agent (into-array Class (filter choose (.getAllLoadedClasses agent))))))
       (.get (.getField type "agent") nil)
       transform
       (fn [^Class loaded]
         (let [name (.replace (.getName loaded) \. \/)]
           (or (names name) (do (missed (.getClassLoader loaded) name) false))))))
    (catch Throwable _
      (swap! installed assoc :is-whole false))))
